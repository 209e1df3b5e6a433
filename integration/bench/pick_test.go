package bench

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const pickedLabel = "example.com/picked"

func pickRule(percent int) string {
	return fmt.Sprintf("{apiVersion: labelsync.io/v1alpha1, kind: NodeRule, metadata: {name: pick}, spec: {nodeSelector: {},"+
		" when: [{not: true, condition: {type: %s}}], pick: {count: '%d%%'}, labels: {%s: 'true'}}}", faultCondition, percent, pickedLabel)
}

// BenchmarkTenfoldPick has a rule pick 10% of twice -nodes, and of a tenth of that. It then raises
// the count, has a holder fail, restarts and lowers the count, and counts the writes of each step.
func BenchmarkTenfoldPick(b *testing.B) {
	c := newCluster(b, 0)
	needless := 0.0
	measure := func(nodes int) (result cost) {
		c.growTo(b, nodes)
		share := func(percent int) int { return (nodes*percent + 99) / 100 }
		run := c.start(b)
		run.awaitIdle()
		step := func(what string, changing, holders int, cause func()) time.Duration {
			before := c.traffic(b)
			took := run.timeWrites(changing, cause)
			run.awaitIdle()
			writes := c.traffic(b).nodeWrites - before.nodeWrites
			if got := len(c.list(b, pickedLabel)); got != holders {
				b.Fatalf("%s left %d holders, want %d", what, got, holders)
			}
			needless += writes - float64(changing)
			b.Logf("%d Nodes, %s: %d change, %g writes, %s", nodes, what, changing, writes, took)
			return took
		}
		var remove func()
		result.took = step("10%", share(10), share(10), func() { remove = c.apply(b, pickRule(10)) })
		result.took += step("raised to 25%", share(25)-share(10), share(25), func() { c.apply(b, pickRule(25)) })
		holder := c.list(b, pickedLabel)[0].Name
		step("a holder fails", 2, share(25), func() { must(b, c.report(b.Context(), holder, faultCondition, corev1.ConditionTrue)) })
		result.peak.watcher = peakMemory(b, run.watcher.Process)
		step("a restart", 0, share(25), func() {
			_, err := run.watcher.Terminate(b.Context())
			must(b, err)
			run.startWatcher()
			run.awaitPlanned(nodes)
		})
		result.took += step("lowered to 10%", share(25)-share(10), share(10), func() { c.apply(b, pickRule(10)) })
		result.peak.watcher = max(result.peak.watcher, run.stop().watcher)
		remove()
		b.Logf("%d Nodes: %s for the three counts; watcher %s", nodes, result.took, result.peak.watcher)
		return result
	}
	small := measure(*size / 5)
	c.replaceNodes(b)
	compareTenfold(b, small, measure(*size*2))
	atMost(b, "needless-writes", needless, 0)
}
