package integration

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
)

func TestTimersAndOneMachinesEditOvertakeABulkChange(t *testing.T) {
	t.Parallel()
	const bulk = 250
	env, bot, watcher := claimsEnv(t, "expiring", "overridden")
	forEachName(t, bulk, func(name string) error { return env.Plane.Create(t.Context(), nodeWithLabel(name, "pool", "bulk")) })
	machine := joinTiered(env, "edited", "1")
	env.Create(nodeWithLabel("waiting", "pool", "waiting"))
	bot.apply(claimOn("stays", "overridden", "example.com/b=1"))
	env.WaitNode("edited", inTier("1"))

	applyNodeRule(env, "slow", `nodeSelector: {matchLabels: {pool: waiting}}, when: [{condition: {type: Hot}, for: 8s}], labels: {example.com/hot: "1"}`)
	kubeletReports(t, env, "waiting", fixture.Condition("Hot", corev1.ConditionTrue))
	terminal{t, env}.run(0, "override", "overridden", "--label", "example.com/b", "--for", "8s")
	short := claimOn("short", "expiring", "example.com/a=1")
	short.TTL = "8s"
	bot.apply(short)

	before := watcher.Metric("labelsync_published_total")
	hold := env.Proxy.Hold(harness.NodeWrites(""))
	defer hold.End()
	applyNodeRule(env, "bulk", `nodeSelector: {matchLabels: {pool: bulk}}, labels: {example.com/bulk: "1"}`)
	watcher.WaitMetric(bulk, "labelsync_backlog")
	retier(env, machine, "2")

	js := env.JetStream()
	for _, name := range []string{"edited", "expiring", "overridden", "waiting"} {
		harness.Eventually(t, "the change to "+name+" to be queued", func() error {
			work, err := js.Stream(t.Context(), workStream)
			if err != nil {
				return err
			}
			_, err = work.GetLastMsgForSubject(t.Context(), workSubjects+name)
			return err
		})
	}
	if published := watcher.Metric("labelsync_published_total") - before; published >= bulk {
		t.Errorf("they were queued only behind %v other events", published)
	}
}

func TestANodeThatAlwaysLosesTheRaceIsReported(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	losing := env.Proxy.Fail(harness.NodeWrites("busy"), http.StatusConflict)
	joinTiered(env, "busy", "1")
	watcher, _ := env.StartSync()

	edits := 0
	harness.Eventually(t, "a report of the lost races", func() error {
		edits++
		env.EditNode("busy", func(node *corev1.Node) { node.Labels["beat"] = strconv.Itoa(edits) })
		if len(env.Reports("busy", "WriteFailed")) == 0 {
			return fmt.Errorf("none after %d edits", edits)
		}
		return nil
	})
	env.WaitReport("busy", "WriteFailed", "changes faster than a write can land")
	watcher.WaitMetric(1, "labelsync_failing_nodes")

	losing.End()
	env.EditNode("busy", func(node *corev1.Node) { delete(node.Labels, "beat") })
	env.WaitNode("busy", inTier("1"), is.NotLabelled("beat"))
}
