package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
)

const protectedPool = "node-restriction.kubernetes.io/pool"

// waitSelected returns the names, in order, once the selector matches so many Nodes.
func waitSelected(t *testing.T, env *harness.Env, selector string, count int) (names []string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%d Nodes with %s", count, selector), func() error {
		list, err := env.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: selector})
		harness.Must(t, err)
		names = nil
		for _, node := range list.Items {
			names = append(names, node.Name)
		}
		if len(names) != count {
			return fmt.Errorf("there are %q", names)
		}
		return nil
	})
	return names
}

func TestRuleRecipeCanaries(t *testing.T) {
	t.Parallel()
	const canary, pool = "example.com/canary", 19
	env := harness.New(t)
	cli := terminal{t, env}
	env.Create(fixture.Node("outside"))
	for i := range pool {
		env.Create(nodeWithLabel(fmt.Sprint("web-", i), protectedPool, "web"))
	}
	watcher, _ := env.StartSync()
	// change applies the manifest, and returns the canaries once those Nodes have changed that plan named.
	var canaries []string
	change := func(manifest string, count int) []string {
		t.Helper()
		foretold := printedJSON[planned](cli.pipe(2, manifest, "plan", "-f", "-", "-o", "json"))
		rule := env.Apply(manifest)[0]
		if status := waitRuleStatus(t, env, rule, "Ready=True Active matched=19 waiting=0 held=0", fmt.Sprintf("picked=%d ", count)); len(status.Warnings) > 0 {
			t.Errorf("the warnings are %q", status.Warnings)
		}
		before := sets.New(canaries...)
		canaries = waitSelected(t, env, canary, count)
		changed := sets.List(before.SymmetricDifference(sets.New(canaries...)))
		if len(foretold.Changes) != 1 || !slices.Equal(foretold.Changes[0].Nodes, changed) {
			t.Fatalf("plan gave %+v, and %q changed", foretold, changed)
		}
		return canaries
	}
	recipe := ruleRecipe(t, "canaries")
	first := change(recipe, 2)
	raised := change(strings.Replace(recipe, "10%", "25%", 1), 5)
	spare := waitSelected(t, env, protectedPool+",!"+canary, pool-5)
	cli.run(0, "explain", raised[0]).shows("Picked: rule/canaries: it picks 5 of its 19 Nodes, and this one has a seat")
	cli.run(0, "explain", spare[0]).shows("NotPicked: rule/canaries: it picks 5 of its 19 Nodes, and has no seat left")
	cli.run(0, "explain", "outside").lacks("Picked")

	t.Log("a restart moves no seat, and a lower count only removes")
	watcher.Stop()
	env.Start(install.Watcher)
	if lowered := change(recipe, 2); !slices.Equal(lowered, first) {
		t.Errorf("the canaries are %q, and were %q at first", lowered, first)
	}
	env.Settle()
	for writes, names := range [][]string{append(spare, "outside"), first, sets.List(sets.New(raised...).Delete(first...))} {
		for _, name := range names {
			if got := len(env.Versions(name)) - 1; got != writes {
				t.Errorf("%s was written %d times, want %d", name, got, writes)
			}
		}
	}
}

func TestRuleRecipeGateways(t *testing.T) {
	t.Parallel()
	const role, inA, inB = "node-role.kubernetes.io/gateway", "," + corev1.LabelTopologyZone + "=a", "," + corev1.LabelTopologyZone + "=b"
	env := harness.New(t)
	cli := terminal{t, env}
	join := func(name, zone string) *corev1.Node {
		node := fixture.KubeletSized(nodeWithLabel(name, protectedPool, "edge"))
		if node.Labels[corev1.LabelTopologyZone] = zone; zone == "" {
			delete(node.Labels, corev1.LabelTopologyZone)
		}
		env.Create(node)
		return node
	}
	for _, name := range []string{"a1", "a2", "a3", "b1"} {
		join(name, name[:1])
	}
	zoneless := join("zoneless", "")
	const short = "too few candidates: it can fill 1 of 2 seats among the Nodes with topology.kubernetes.io/zone=b"
	cli.pipe(2, ruleRecipe(t, "gateways"), "plan", "-f", "-").shows("3 of 5 Nodes would change", short)
	rule := env.Apply(ruleRecipe(t, "gateways"))[0]
	watcher, _ := env.StartSync()
	first, spare := waitSelected(t, env, role+inA, 2), waitSelected(t, env, "!"+role+inA, 1)[0]
	waitRuleStatus(t, env, rule, "Ready=True Active", "picked=3 ", short, "inputs that a kubelet can write: condition Ready, label topology.kubernetes.io/zone")
	cli.until([]string{"status"}, "TooFewCandidates", "rule/gateways", short)
	cli.try(atTerminal("doctor")).shows(short)
	watcher.WaitMetric(1, "labelsync_problems", "reason=TooFewCandidates")

	join("b2", "b")
	waitSelected(t, env, role+inB, 2)
	if status := waitRuleStatus(t, env, rule, "picked=4 "); len(status.Warnings) != 1 {
		t.Errorf("the warnings are %q", status.Warnings)
	}

	t.Log("a successor keeps the role when the first gateway returns, also through a restart")
	kubeletReports(t, env, first[0], fixture.Condition(corev1.NodeReady, corev1.ConditionFalse))
	successor := env.WaitNode(spare, is.Labelled(role, ""))
	former := env.WaitNode(first[0], is.NotLabelled(role))
	kubeletReports(t, env, first[0], fixture.Condition(corev1.NodeReady, corev1.ConditionTrue))
	env.Settle()
	watcher.Stop()
	env.Start(install.Watcher)
	env.Settle()
	cli.run(0, "explain", first[0]).shows("NotPicked: rule/gateways: it picks 2 of its 3 Nodes with topology.kubernetes.io/zone=a")
	cli.run(0, "plan").shows("No value would change")
	env.CheckUnchanged(successor)
	env.CheckAlways(former, is.NotLabelled(role))

	t.Log("a gateway that moves to a full zone pushes nobody out, and a deleted one is replaced")
	harness.Must(t, editAsKubelet(t, env, first[1], func(node *corev1.Node) { node.Labels[corev1.LabelTopologyZone] = "b" }))
	env.WaitNode(first[1], is.NotLabelled(role))
	env.WaitNode(first[0], is.Labelled(role, ""))
	env.Settle()
	if got := waitSelected(t, env, role+inB, 2); !slices.Equal(got, []string{"b1", "b2"}) {
		t.Errorf("the gateways of zone b are %q", got)
	}
	env.Delete(env.Node("b1"))
	env.WaitNode(first[1], is.Labelled(role, ""))
	env.CheckUnchanged(zoneless)
}

func TestOnlyPickedNodesAreHeld(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	for i := range 6 {
		env.Create(batchNode(i))
	}
	env.StartSync()
	rule := applyNodeRule(env, "drain", drainSpec+", pick: {count: 3}, budget: {evict: 1}")
	waitRuleStatus(t, env, rule, "matched=6 waiting=0 held=2", "picked=3 ")
	picked := waitSelected(t, env, "example.com/drain", 3)
	cli.until([]string{"status"}, "rule/drain evict 1 1 of 1 2")
	cli.run(0, "approve", "rule/drain")
	for _, name := range picked {
		env.WaitNode(name, is.Tainted(drainTaint))
	}
	env.Settle()
	for _, name := range waitSelected(t, env, "!example.com/drain", 3) {
		env.CheckNode(name, is.NotTainted(drainTaint), is.NotLabelled(sealLabel))
	}
}

func TestAGateOpensWithTheSeatOfTheNodesOwnDomain(t *testing.T) {
	t.Parallel()
	const rack, first = "node-restriction.kubernetes.io/rack", "example.com/first"
	env := harness.New(t)
	env.Create(fixture.Node("rackless"))
	env.StartSync()
	applyNodeRule(env, "first", "nodeSelector: {}, when: [{not: true, podReady: {namespace: default, selector: {}}}], "+
		"pick: {count: 1, topologyKey: "+rack+"}, labels: {"+first+": ''}")
	env.WaitNode("rackless", is.Labelled(first, ""))

	joining := fixture.GatedNode("joining")
	env.Create(fixture.Machine("joining", fixture.Labels{rack: "1"}), joining)
	env.WaitNode("joining", is.Ungated(), is.Labelled(first, ""))
	env.CheckAlways(joining, is.Either(is.Gated(), is.Labelled(first, "")))
}

func TestNodeCannotWinASeat(t *testing.T) {
	t.Parallel()
	const rack, leader = "node-restriction.kubernetes.io/rack", "node-restriction.kubernetes.io/leader"
	env := harness.New(t)
	join := func(name string) {
		node := nodeWithLabel(name, protectedPool, "a")
		node.Labels[rack] = "1"
		env.Create(node)
	}
	join("holder")
	rule := applyNodeRule(env, "leader", "nodeSelector: {matchLabels: {"+protectedPool+": a}}, pick: {count: 1, topologyKey: "+rack+"}, labels: {"+leader+": ''}")
	watcher, _ := env.StartSync()
	holder := env.WaitNode("holder", is.Labelled(leader, ""))
	// This Node comes first by the hash, so it would keep a seat that it could show.
	join("second")
	rival := env.Node("second")
	if status := waitRuleStatus(t, env, rule, "matched=2"); len(status.Warnings) > 0 {
		t.Errorf("the warnings are %q", status.Warnings)
	}

	for _, key := range []string{rack, leader, sealLabel} {
		if err := editAsKubelet(t, env, rival.Name, func(node *corev1.Node) { node.Labels[key] = "2" }); !apierrors.IsForbidden(err) {
			t.Errorf("a Node that set %s got %v, want forbidden", key, err)
		}
	}
	copyRecord := func(node *corev1.Node) {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, recordAnnotation, holder.Annotations[recordAnnotation])
	}
	harness.Must(t, editAsKubelet(t, env, rival.Name, copyRecord))
	env.Settle()
	watcher.Stop()
	harness.Must(t, editAsKubelet(t, env, rival.Name, copyRecord))
	env.Start(install.Watcher)
	env.Settle()
	env.CheckAlways(rival, is.NotLabelled(leader))
	env.CheckUnchanged(holder)
}
