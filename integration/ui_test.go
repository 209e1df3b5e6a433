package integration

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/browser"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
)

// markup would be an element if it were not kept as text, and its last character would reverse what follows.
func markup(field string) string { return `"'><img src=x alt=` + field + ">\u202e" }

// asText is how the page shows markup.
func asText(field string) string { return strings.ReplaceAll(markup(field), "\u202e", `\u202e`) }

func openUI(t *testing.T, env *harness.Env, tab *browser.Tab) (base string, stop func()) {
	t.Helper()
	url, stop, err := env.Install.StartUI(t.Context())
	harness.Must(t, err)
	t.Cleanup(stop)
	tab.Go(url)
	base, _, _ = strings.Cut(url, "/?")
	return base, stop
}

func TestThePageShowsEachViewAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	const note = "<img src=x alt=note>" // a note may have no control character
	tab, env := browser.Open(t), harness.New(t)
	cli := terminal{t, env}
	shows := func(selector string, parts ...string) {
		t.Helper()
		tab.WaitText(selector, parts...)
		if count := tab.Eval("document.images.length"); count != "0" {
			t.Errorf("a user's text has made %s elements", count)
		}
	}
	stageFences(env, markup("pod"))
	down := readyNode("down", "b")
	down.Status.Conditions[0].Status, down.Status.Conditions[0].Message = corev1.ConditionFalse, markup("kubelet")
	env.Create(down)
	watcher, worker := env.StartSync()
	base, stop := openUI(t, env, tab)
	shows("#causes", "1 fenced rule/patch", "1 held rule/patch", "1 gated gate/cni", asText("kubelet"))
	if address := tab.Eval("location"); address != base+"/" {
		t.Errorf("the address is %s, want it without the token", address)
	}

	t.Log("a change shows by itself, and the focus stays")
	tab.Press("m" + kb.ArrowRight + kb.ArrowRight)
	cli.run(0, "claim", "set", "disk", "--node", "b-1", "--cordon", "--annotation", "example.com/why="+markup("annotation"), "--note", note, "--wait")
	tab.Wait("document.activeElement.title", "b-1: fenced (sender/operator)")
	shows("#rows", note)
	tab.Press(kb.Enter)
	shows("#entries", asText("annotation"), note, "sender/operator (claim disk)")
	shows("#commands", "labelsync override b-1 --cordon")
	cli.run(0, "override", "b-1", "--cordon", "--reason", markup("override"))
	shows("#causes", "overridden cordon", asText("override"))
	shows("#history", "add cordon", note, "remove cordon", asText("override"))

	cli.run(0, "pause", "sender/operator", "--reason", markup("pause"))
	env.Apply(ruleYAML("broken", `nodeSelector: {}, labels: {a: b}, when: [{expression: "<img src=x alt=rule>"}]`))
	tab.Press("s")
	shows("#sources", "rule/patch", "1 of 1 used", "1 Node in line: a-2", "labelsync approve rule/patch", asText("pause"))
	shows("#problems", "InvalidSource rule/broken")

	env.Apply(`
apiVersion: labelsync.io/v1alpha1
kind: NodeBudget
metadata: {name: patching}
spec: {nodeSelector: {matchLabels: {pool: a}}, maxNodes: 1}`)
	shows("#budgets", "patching over 2 Nodes", "1 active", "Active: a-1", "maxNodes 1")
	cli.run(0, "status").shows("patching 2 1 1")

	t.Log("the filters are in the URL")
	tab.Press("n")
	shows("#map", "5 Nodes")
	tab.Press("/" + kb.Backspace + "a-") // chromedp types a key although the page has taken it
	shows("#map", "2 Nodes")
	tab.Wait("location.search", "name=a-")
	tab.Go(base + "/?group=pool&selector=pool%3Db&source=" + markup("source"))
	shows("form", asText("source"))

	t.Log("it says what it lacks")
	tab.Go(base + "/nodes/new")
	shows("#entries", asText("pod"))
	watcher.Stop()
	worker.Stop()
	env.NATS.Stop()
	shows("main", "no watcher is running", "History is unknown", "gated")
	harness.Must(t, env.NATS.Start(t.Context()))
	shows("#history", "no change to this Node on record")
	stop()
	shows("#connection", "Not updated since")
}

func TestThePageOfAFleetBeginsWithItsClusters(t *testing.T) {
	t.Parallel()
	tab, env := browser.Open(t), harness.NewFleet(t)
	blue := env.AddWorkload("tenant/blue", fixture.Labels{"stage": "prod"}, harness.NewCluster(t))
	blue.Create(readyNode("n", "a"))
	env.Apply(ruleYAML("prod", `nodeSelector: {}, clusterSelector: {}, cordon: true`))
	env.StartSync()
	blue.WaitNode("n", is.Cordoned(true))
	base, _ := openUI(t, env, tab)
	tab.WaitText("#clusters", "tenant/blue", "rule/prod 1 fenced")
	tab.Eval(`document.querySelector("#clusters h3 a").click()`)
	tab.WaitText("#map", "n fenced")
	tab.Press("m" + kb.Enter)
	tab.WaitText("#commands", "override n --cordon --for 2h --reason WHY --cluster tenant/blue")
	tab.WaitText("#history", "add cordon rule/prod")
	tab.Go(base + "/?cluster=tenant/red")
	tab.WaitText("#error", "the fleet has no Cluster tenant/red")
}
