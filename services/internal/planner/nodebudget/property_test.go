package nodebudget

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// The model goes by the Nodes' versions alone, whatever the order of plans, writes, faults and restarts.
func TestNoLimitIsPassedInAnyVersionOfTheNodes(t *testing.T) {
	const maxNodes, rate, period = 2, 3, time.Minute
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(t, 7, fmt.Sprintf("maxNodes: %d, rate: {nodes: %d, period: %s}, topologyKey: zone, maxDomains: 1", maxNodes, rate, period))
		active, began := sets.New[string](), map[string]time.Time{}
		name, mostly := rapid.SampledFrom(f.names()), rapid.SampledFrom([]bool{true, true, true, false})
		observe := func(name string) {
			node := f.cluster[name]
			if node.Spec.Unschedulable || plan.Tainted(node, evict.Key) {
				if !active.Has(name) {
					began[name] = f.clock.Now()
				}
				active.Insert(name)
			} else if plan.Ready(node) {
				active.Delete(name)
			}
			zones, recent := sets.New[string](), 0
			for other, at := range began {
				if active.Has(other) {
					zones.Insert(f.cluster[other].Labels["zone"])
				}
				recent += one(f.cluster[other].Labels["zone"] == node.Labels["zone"] && f.clock.Since(at) < period)
			}
			if active.Len() > maxNodes || zones.Len() > 1 || recent > rate {
				t.Fatalf("%v are active, and %d began in the period: %v", sets.List(active), recent, began)
			}
		}
		// step lets each part of the watcher, and each write under way, go ahead or not.
		step := func(t *rapid.T) {
			for _, node := range sets.List(f.due) {
				if mostly.Draw(t, "planned") {
					f.planNode(node)
				}
			}
			f.tick()
			writes := f.underWay
			f.underWay = nil
			for _, in := range rapid.Permutation(writes).Draw(t, "order") {
				switch {
				case f.clock.Since(in.Now) >= writeLifetime:
					f.due.Insert(in.Node.Name)
				case !mostly.Draw(t, "lands"):
					f.underWay = append(f.underWay, in)
				case f.write(in):
					observe(in.Node.Name)
				}
			}
		}
		f.want(ruleA, "*", cordon)
		t.Repeat(map[string]func(*rapid.T){
			"want": func(t *rapid.T) {
				entries := rapid.SampledFrom([][]plan.Entry{nil, {cordon}, {evict}, {cordon, drain}}).Draw(t, "entries")
				f.want(rapid.SampledFrom([]plan.SourceID{ruleA, sender}).Draw(t, "source"), rapid.OneOf(name, rapid.Just("*")).Draw(t, "nodes"), entries...)
			},
			"finish": func(*rapid.T) {
				done := strings.Join(sets.List(active), " ")
				f.want(ruleA, done).want(sender, done)
			},
			"readiness": func(t *rapid.T) {
				node := name.Draw(t, "node")
				f.setReady(node, rapid.SampledFrom([]corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse}).Draw(t, "ready"))
				observe(node)
			},
			"wait":    func(t *rapid.T) { f.after(time.Duration(rapid.IntRange(1, 40).Draw(t, "seconds")) * time.Second) },
			"restart": func(*rapid.T) { f.restart() },
			"store": func(t *rapid.T) {
				if f.storeErr = nil; !mostly.Draw(t, "works") {
					f.storeErr = errors.New("down")
				}
			},
			"": func(t *rapid.T) {
				for range rapid.IntRange(0, 8).Draw(t, "steps") {
					step(t)
				}
			},
		})

		// And nothing is stuck: once all is well, a Node that is wanted gets its turn.
		f.storeErr, f.stalled, f.underWay = nil, false, nil
		for _, node := range f.names() {
			f.setReady(node, corev1.ConditionTrue)
		}
		f.want(ruleA, "*").want(sender, "*").run().after(period+tick).run().want(ruleA, "n0 n2", cordon).has(cordon, "n0 n2")
	})
}
