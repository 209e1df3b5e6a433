package integration

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
)

func TestPlanFailsOnRulesThatWouldNotWork(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	env.Create(nodeWithLabel("a", "example.com/hand", "old"), fixture.Node("b"))
	planOf := func(status int, manifest string, flags ...string) printed {
		t.Helper()
		call := atTerminal(append([]string{"plan", "-f", "-"}, flags...)...)
		call.Stdin = strings.NewReader(manifest)
		p := cli.try(call)
		if p.ExitCode != status {
			t.Errorf("exit status %d, want %d, for\n%s\n%s%s", p.ExitCode, status, manifest, p.Stdout, p.Stderr)
		}
		return p
	}
	typo := ruleYAML("typo", "nodeSelector: {}, labelsFrom: {a: node.metdata.name}")
	loop := ruleYAML("doer", `nodeSelector: {matchExpressions: [{key: example.com/y, operator: DoesNotExist}]}, labels: {example.com/x: ""}`) +
		ruleYAML("undoer", `nodeSelector: {matchExpressions: [{key: example.com/x, operator: Exists}]}, labels: {example.com/y: ""}`)
	fine := ruleYAML("fine", "nodeSelector: {}, labels: {example.com/fine: x}")

	planOf(1, typo).shows("1 rule in the files would not work", "standard input", "rule/typo: it cannot be evaluated on Node a", "metdata").lacks("No value would change")
	answer := printedJSON[struct{ Errors []struct{ Source string } }](planOf(1, fine+loop+
		ruleYAML("check", "nodeSelector: {}, when: [{expression: node.spec.unschedulable}], cordon: true")+
		ruleYAML("value", `nodeSelector: {}, labelsFrom: {b: "'not a label'"}`)+
		ruleYAML("dry-value", `nodeSelector: {}, dryRun: true, labelsFrom: {c: "'not a label'"}`)+
		ruleYAML("grows", `nodeSelector: {}, annotationsFrom: {d: "node.metadata.annotations.?d.orValue('') + 'x'"}`)+
		"---\n"+ruleManifest("NodeGate", "untainted", "nodeSelector: {}, taint: {key: t}, until: [{expression: node.spec.unschedulable}]"), "-o", "json"))
	if got := fmt.Sprint(answer.Errors); got != "[{gate/untainted} {rule/check} {rule/doer} {rule/dry-value} {rule/grows} {rule/undoer} {rule/value}]" {
		t.Errorf("the errors are %s", got)
	}

	t.Log("a long chain settles, and so does an expression that fails only until another rule has landed")
	chain := fine + ruleYAML("reader", `nodeSelector: {}, labelsFrom: {read: "node.metadata.labels['link-0']"}`)
	for i, selected := 0, "example.com/fine"; i < 12; i, selected = i+1, fmt.Sprint("link-", i) {
		chain += ruleYAML(fmt.Sprint("link-", i), fmt.Sprintf("nodeSelector: {matchLabels: {%s: x}}, labels: {link-%d: x}", selected, i))
	}
	planOf(2, chain).shows("add label link-11=x", "add label read=x").lacks("Warnings")

	t.Log("what may be meant is a warning")
	planOf(0, ruleYAML("nowhere", "nodeSelector: {matchLabels: {pool: none}}, labelsFrom: {a: node.metdata.name}")+
		ruleYAML("loser", "nodeSelector: {matchLabels: {kubernetes.io/hostname: a}}, labels: {example.com/hand: new}")+
		ruleYAML("idle", "nodeSelector: {}, suspend: true, cordon: true")).shows(
		"rule/nowhere: its nodeSelector matches no Node", "it reads node.metdata, which no Node has",
		"rule/loser: another value wins on 1 Node", "rule/idle: it changes nothing while suspend is set")

	t.Log("the faults of applied rules fail no plan")
	env.Apply(typo + loop)
	planOf(2, fine).shows("rule/typo: it cannot be evaluated", "2 Nodes would still be changing", "rule/doer, rule/undoer")
}

func TestPlanSaysWhatDeletingAFrozenRuleDoes(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	env.Create(fixture.Node("n"))
	env.StartSync()
	frozen := map[string]string{"suspended": "suspend: true", "dry": "dryRun: true", "kept": "suspend: true, deletionPolicy: Keep"}
	for name := range frozen {
		applyNodeRule(env, name, "nodeSelector: {}, labels: {"+name+": x}")
	}
	labelled := env.WaitNode("n", is.Labelled("suspended", "x"), is.Labelled("dry", "x"), is.Labelled("kept", "x"))
	var manifest string
	for name, fields := range frozen {
		manifest += ruleYAML(name, "nodeSelector: {}, labels: {"+name+": x}, "+fields)
	}
	warnings := []string{
		"rule/suspended: it changes nothing while suspend is set, but deleting it still removes its entries from 1 Node",
		"rule/dry: it changes nothing while dryRun is set, but deleting it still removes its entries from 1 Node",
		"rule/kept: it changes nothing while suspend is set; deleting it while the watcher runs leaves its entries on 1 Node",
	}
	cli.pipe(0, manifest, "plan", "-f", "-").shows(warnings...)
	rules := env.Apply(manifest)
	cli.run(0, "plan").shows(warnings...)

	env.Delete(rules...)
	env.WaitNode("n", is.NotLabelled("suspended"), is.NotLabelled("dry"), is.NotAnnotated(recordAnnotation))
	env.CheckAlways(labelled, is.Labelled("kept", "x"))
}

func TestPlanPreviewsOutOfServiceAsKubernetesActs(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	everything := corev1.Toleration{Operator: corev1.TolerationOpExists}
	for name, ready := range map[string]corev1.ConditionStatus{"up": corev1.ConditionTrue, "down": corev1.ConditionUnknown} {
		node := fixture.Node(name)
		node.Status.Conditions = []corev1.NodeCondition{fixture.Condition(corev1.NodeReady, ready)}
		stuck := podOn(name, name+"-stuck", nil, everything)
		stuck.Finalizers = []string{"example.com/hold"}
		// Admission lets the first Pod tolerate an unreachable Node for 300 s.
		env.Create(node, podOn(name, name+"-web", nil), podOn(name, name+"-agent", nil, everything), stuck)
		env.Delete(stuck)
	}
	rule := func(effect string) string {
		return ruleYAML("fence", "nodeSelector: {}, budget: {evict: unlimited}, taints: [{key: node.kubernetes.io/out-of-service, effect: "+effect+"}]")
	}
	type preview struct {
		Evictions []struct {
			Pod          string
			AfterSeconds int
			Forced       bool
		}
	}
	for effect, want := range map[string]string{
		"NoSchedule": "[{down-stuck 0 true} {down-web 300 true}]",
		"NoExecute":  "[{down-stuck 0 true} {down-web 0 true} {up-web 0 false}]",
	} {
		if got := fmt.Sprint(printedJSON[preview](cli.pipe(2, rule(effect), "plan", "-f", "-", "-o", "json")).Evictions); got != want {
			t.Errorf("with %s the evictions are %s, want %s", effect, got, want)
		}
	}
	cli.pipe(2, rule("PreferNoSchedule"), "plan", "-f", "-").shows(
		"2 Pods would be evicted", "default/down-web after 300s, by force", "1 Node would get node.kubernetes.io/out-of-service while Ready: up", "whatever the effect")
}
