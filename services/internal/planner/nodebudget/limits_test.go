package nodebudget

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

func TestMaxNodesIsSharedAndANodeIsActiveUntilItIsReadyAgain(t *testing.T) {
	f := newFixture(t, 6, "maxNodes: 2")
	f.want(ruleA, "n3 n1 n2", cordon).has(cordon, "n1 n2").want(sender, "n0", evict).has(evict, "")
	f.reports("n0", plan.ReasonQueued, "NodeBudget b0 (maxNodes 2)")

	f.setReady("n1", corev1.ConditionFalse)
	f.want(ruleA, "n1").has(cordon, "n2").after(tick).run().restart()
	f.has(cordon, "n2").has(evict, "")

	f.setReady("n1", corev1.ConditionTrue)
	f.run().remove("n2")
	f.has(cordon, "n3").has(evict, "n0")
}

func TestTheLongestWaitingGoesFirst(t *testing.T) {
	f := newFixture(t, 4, "maxNodes: 1")
	f.want(ruleA, "n0", cordon).run().want(ruleB, "n3", cordon).run().want(sender, "n1", cordon).run()
	f.want(ruleA, "n0").has(cordon, "n3").want(ruleB, "n3").has(cordon, "n1")
}

func TestEntriesFromBeforeTheBudgetCountAndFurtherChangesNeedNoRoom(t *testing.T) {
	f := newFixture(t, 4)
	f.want(ruleA, "n0 n1", cordon).run().apply("b", `maxNodes: 1, rate: {nodes: 0, period: 1h}, windows: [{from: "12:00", to: "13:00", timeZone: UTC}]`)
	f.want(ruleB, "n1 n2", evict).has(evict, "n1").has(cordon, "n0 n1")
}

func TestMaxUnavailableCountsWhatOthersHaveTaken(t *testing.T) {
	f := newFixture(t, 10, "maxUnavailable: 25%")
	f.setReady("n8", corev1.ConditionUnknown)
	f.edit("n9", func(node *corev1.Node) { node.Spec.Unschedulable = true })
	f.want(ruleA, "*", evict).has(evict, "n0 n8 n9").reports("n1", plan.ReasonQueued, "maxUnavailable 25%")
}

func TestDomainsCountApartAndANodeThatDoesNotFitBlocksNone(t *testing.T) {
	f := newFixture(t, 6, "maxNodes: 1, topologyKey: zone")
	f.edit("n5", func(node *corev1.Node) { delete(node.Labels, "zone") })
	f.want(ruleA, "*", cordon).has(cordon, "n0 n1 n5")

	f = newFixture(t, 6, "maxNodes: 2, topologyKey: zone, maxDomains: 1")
	f.want(ruleA, "*", cordon).has(cordon, "n0 n2").reports("n1", plan.ReasonQueued, "maxDomains 1")
	f.want(ruleA, "n0").has(cordon, "n2 n4").want(ruleA, "n2 n4").has(cordon, "n1 n3")
}

func TestTheRateCountsFromTheWriteAndOutlivesRestartsAndNodes(t *testing.T) {
	f := newFixture(t, 6, "rate: {nodes: 2, period: 10m}")
	f.stalled = true
	f.want(ruleA, "*", cordon).run().after(time.Hour).run()
	f.stalled = false
	f.has(cordon, "n0 n1").want(ruleA, "n0").run().remove("n1")
	f.after(9 * time.Minute).run().restart()
	f.has(cordon, "")
	if until := f.Report().Holds[0].Until; until.Sub(f.clock.Now()).Round(time.Minute) != time.Minute {
		t.Errorf("at %s the hold is to end at %s", f.clock.Now(), until)
	}
	f.after(time.Minute+time.Second).has(cordon, "n2 n3")
}

func TestAWindowPermitsChangesToBegin(t *testing.T) {
	f := newFixture(t, 4, `windows: [{days: [Mon], from: "22:00", to: "04:00", timeZone: UTC}]`)
	f.want(ruleA, "n0", cordon).has(cordon, "").reports("n0", plan.ReasonQueued, "2030-01-07T22:00:00Z")
	f.after(22*time.Hour).has(cordon, "n0")

	// A change that no worker has taken by the close is withdrawn.
	f.stalled = true
	f.want(ruleA, "n1", cordon).run().after(6*time.Hour).run().reports("n1", plan.ReasonQueued, "2030-01-14T22:00:00Z")
	f.stalled = false
	f.has(cordon, "n0")
}

func TestAChangeCannotEscapeByLeavingTheSelectorOrItsDomain(t *testing.T) {
	f := newFixture(t, 4, "maxNodes: 50%, topologyKey: zone")
	for _, name := range f.names() {
		f.edit(name, func(node *corev1.Node) { node.Labels = nil })
	}
	f.want(ruleA, "*", label("pool", "batch"), label("zone", "z")).run()
	f.want(ruleA, "*", label("pool", "repair"), label("zone", "none"), cordon).has(cordon, "n0 n1").has(label("pool", "repair"), "n0 n1")
	f.after(tick).run().restart()
	f.has(cordon, "n0 n1")
	if got := f.Report().Budgets[0]; got.Matched != 4 || got.Active != 2 || got.Held != 2 {
		t.Errorf("the counts are %+v", got)
	}
}

func TestEveryBudgetThatCoversAChangeMustHaveRoom(t *testing.T) {
	f := newFixture(t, 6, "maxNodes: 3", "maxNodes: 1, sources: [rule/a]")
	f.want(ruleA, "n0 n1 n2", cordon).has(cordon, "n0").want(ruleB, "n3 n4 n5", cordon, taint).has(cordon, "n0 n3 n4").has(taint, "n3 n4 n5")
}

func TestASourceThatItsOwnBudgetHoldsTakesNoPlace(t *testing.T) {
	f := newFixture(t, 8, "maxNodes: 3")
	f.ownBudgets[sender] = plan.Budget{Fence: plan.Limit{Count: 1}}
	f.want(sender, "n0 n1 n2 n3", cordon).has(cordon, "n0").reports("n1", plan.ReasonHeld, "the fence budget of 1 is used up")
	f.want(ruleA, "n5 n6 n7", cordon).has(cordon, "n0 n5 n6").want(sender, "n0").has(cordon, "n1 n5 n6")
}

func TestADrainAndItsCordonWaitTogetherAndSpendOnlyTheEvictBudget(t *testing.T) {
	f := newFixture(t, 4, "maxNodes: 2, changes: [Evict]")
	f.ownBudgets[ruleA] = plan.Budget{Evict: plan.Limit{Count: 3}}
	f.want(ruleA, "*", cordon, drain).has(cordon, "n0 n1")
}

func TestWhatIsNeverHeld(t *testing.T) {
	const nothing = "changes: [Evict, Cordon, Taint, Untaint, Relabel], rate: {nodes: 0, period: 1h}"
	t.Run("the repair of drift", func(t *testing.T) {
		f := newFixture(t, 1)
		f.want(ruleA, "n0", label("a", "1")).run().apply("b", nothing)
		f.edit("n0", func(node *corev1.Node) { node.Labels["a"] = "2" })
		f.has(label("a", "1"), "n0")
	})
	t.Run("a gate's lift, beside a label that is held", func(t *testing.T) {
		f := newFixture(t, 1)
		f.want(ruleA, "n0", label("a", "1")).run().apply("b", nothing)
		f.edit("n0", func(node *corev1.Node) {
			node.Spec.Taints = []corev1.Taint{{Key: taint.Key.Name, Effect: taint.Key.Effect}}
		})
		f.gates = []plan.Gate{{Source: plan.SourceID{Kind: plan.NodeGate, Name: "g"}, Taint: taint.Key, Open: true}}
		f.want(ruleA, "n0", label("a", "2")).has(taint, "").has(label("a", "1"), "n0")
	})
	t.Run("a joining Node, but for its drain", func(t *testing.T) {
		f := newFixture(t, 2, nothing)
		f.joining.Insert("n0", "n1")
		f.stalled = true
		f.want(ruleA, "n0", taint).want(ruleA, "n1", cordon, drain, label("patch", "now")).run().edit("n0", func(*corev1.Node) {})
		f.stalled = false
		f.has(taint, "n0").has(cordon, "").has(label("patch", "now"), "")
	})
}

func TestAnOverrideFreesThePlaceAndItsEndNeedsRoomAgain(t *testing.T) {
	f := newFixture(t, 2, "maxNodes: 1")
	f.want(ruleA, "*", cordon).has(cordon, "n0").setReady("n0", corev1.ConditionFalse)
	in := f.input("n0", f.findings("n0"))
	in.StartOverrides = []plan.Override{{Key: cordon.Key, Until: f.clock.Now().Add(time.Hour)}}
	f.write(in)
	f.has(cordon, "n1").after(time.Hour).due.Insert("n0")
	f.has(cordon, "n1").want(ruleA, "n1").has(cordon, "n0")
}

func TestRemovalsArePacedAlsoForASourceThatIsGone(t *testing.T) {
	f := newFixture(t, 4)
	f.want(ruleA, "*", taint, label("a", "1")).run().apply("b", "changes: [Untaint, Relabel], rate: {nodes: 25%, period: 1h}")
	f.writes = 0
	f.want(ruleA, "*").has(taint, "n1 n2 n3").has(label("a", "1"), "n1 n2 n3")
	if f.writes != 1 {
		t.Errorf("%d writes, want one for the Node that was admitted", f.writes)
	}
	f.after(time.Hour).has(taint, "n2 n3")
}

func TestAHeldLabelDoesNotPassToAnotherSource(t *testing.T) {
	f := newFixture(t, 1)
	f.want(ruleB, "n0", label("a", "old")).run().apply("b", "changes: [Relabel], sources: [rule/a], rate: {nodes: 0, period: 1h}")
	f.want(ruleB, "n0").want(ruleA, "n0", label("a", "new"), label("b", "added")).has(label("a", "old"), "n0").has(label("b", "added"), "n0")
}

func TestAHandOverWhoseNewEntryIsHeldIsARemoval(t *testing.T) {
	f := newFixture(t, 3)
	f.want(ruleA, "*", evict).run().apply("b", "changes: [Untaint], rate: {nodes: 0, period: 1h}")
	f.ownBudgets[ruleB] = plan.Budget{Evict: plan.Limit{Count: 1}}
	f.want(ruleA, "*").want(ruleB, "*", evict).has(evict, "*")
}

func TestASourceThatWaitsKeepsNoLabelFromAnother(t *testing.T) {
	f := newFixture(t, 1, "maxNodes: 0")
	f.want(ruleB, "n0", label("a", "b")).run().want(ruleA, "n0", cordon, label("a", "a")).run()
	f.edit("n0", func(node *corev1.Node) { delete(node.Labels, "a") })
	f.has(label("a", "b"), "n0")
}

func TestOnlyANewOverrideFreesANodeThatHasNotComeBack(t *testing.T) {
	f := newFixture(t, 2, "maxNodes: 1")
	override := func(key plan.Key) {
		in := f.input("n0", f.findings("n0"))
		in.StartOverrides = []plan.Override{{Key: key, Until: f.clock.Now().Add(time.Hour)}}
		f.write(in)
	}
	override(taint.Key)
	f.want(ruleA, "*", cordon).has(cordon, "n0").setReady("n0", corev1.ConditionFalse)
	f.want(ruleA, "n0").has(cordon, "")
	override(cordon.Key)
	f.has(cordon, "n1")
}

func TestAWithdrawnWriteKeepsItsPlaceWhileItCanLand(t *testing.T) {
	for _, restart := range []bool{false, true} {
		f := newFixture(t, 2, "maxNodes: 1")
		f.stalled = true
		f.want(ruleA, "*", cordon).run().want(ruleA, "n0")
		if restart {
			f.restart()
		}
		f.run().after(writeLifetime-2*time.Second).run().reports("n1", plan.ReasonQueued, "maxNodes 1")
		f.after(2 * time.Second).run()
		f.stalled = false
		f.has(cordon, "n1")
	}
}

func TestANodeWhoseWritesFailLetsOthersGoFirst(t *testing.T) {
	f := newFixture(t, 2, "maxNodes: 1")
	f.stalled = true
	f.want(ruleA, "*", cordon).run().Yield("n0")
	f.run().after(writeLifetime).run()
	f.stalled = false
	f.has(cordon, "n1")
}

func TestNothingIsAdmittedThatIsNotStored(t *testing.T) {
	f := newFixture(t, 4, "maxNodes: 3").run()
	f.storeErr = errors.New("forbidden")
	f.want(ruleA, "n0", cordon).has(cordon, "").reports("n0", plan.ReasonHeld, "cannot be recorded: forbidden")
	if problems := f.Report().Problems; len(problems) != 1 || problems[0].Reason != plan.ReasonWriteFailed {
		t.Errorf("the problems are %v", problems)
	}
	f.storeErr, f.limit = nil, 2
	f.want(ruleA, "*", cordon).has(cordon, "n0 n1").reports("n2", plan.ReasonHeld, "has used its 2 places")
}

func TestWaitingCostsNothingAndIsRoutineUntilTheLineStops(t *testing.T) {
	f := newFixture(t, 9, "maxNodes: 1")
	f.want(ruleA, "*", cordon).run().after(StalledAfter-time.Minute).want(ruleA, "n0")
	f.plans, f.writes = 0, 0
	if f.has(cordon, "n1"); f.writes != 2 || f.plans > 5 {
		t.Errorf("one step took %d writes and %d plans", f.writes, f.plans)
	}
	if report := f.after(StalledAfter - time.Minute).run().Report(); len(report.Problems) > 0 || report.Holds[0].Reason != plan.ReasonQueued {
		t.Errorf("while the line moves, it reports %+v", report)
	}
	if problems := f.after(time.Minute).run().Report().Problems; len(problems) != 1 || problems[0].Reason != health.ReasonBudgetStalled || problems[0].Nodes[0] != "n1" {
		t.Errorf("after an hour, the problems are %+v", problems)
	}
}

func TestTheForecastIsTheOrderOfTheRollout(t *testing.T) {
	f := newFixture(t, 7, "maxNodes: 2, topologyKey: zone, maxDomains: 1")
	f.Store, f.loaded = nil, true
	got := f.want(ruleA, "*", cordon).run().Forecast()
	if want := "{[n0 n2] [[n1 n3] [n4 n6] [n5]] 0 0}"; fmt.Sprint(got) != want {
		t.Fatalf("the forecast is %v, want %s", got, want)
	}
	back := got.Now
	for _, wave := range got.Waves {
		f.want(ruleA, strings.Join(back, " ")).has(cordon, strings.Join(wave, " "))
		back = wave
	}
}

func TestAPeekLeavesNoTraceAndGoesByTheWatcher(t *testing.T) {
	f := newFixture(t, 4, "haltAbove: 2")
	f.want(ruleA, "*", cordon).run()
	holds := f.Report().Holds
	f.restart()
	f.Store = nil
	f.Recall(nil, holds)
	findings := f.findings("n1")
	f.Admit(Subject{Input: func() plan.Input { return f.input("n1", findings) }, Peek: true}, findings, func() {})
	if want := findings.Sources[0].Wants[0]; want.Mode != plan.Held || !strings.Contains(want.Reason, "haltAbove 2") || len(f.queue) > 0 {
		t.Errorf("the want is %+v, and %d requests are queued", want, len(f.queue))
	}
}
