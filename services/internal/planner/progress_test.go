package planner

import (
	"testing"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

func TestARoundWaitsOnlyForTheRequestsBeforeItThatMayConcernItsSource(t *testing.T) {
	c := newTestCluster(testNode("a", "a"), testNode("b", "b"))
	p, busy := progress{c.Cluster}, plan.SourceID{Kind: plan.Sender, Name: "busy", Claim: "c"}
	c.input("a")
	if p.Planned(busy.Owner(), p.Requested(busy.Owner())) {
		t.Error("the first list counts as planned while a Node is left")
	}
	c.input("b")
	c.tracker.Node("a", busy, source.Bulk)
	through := p.Requested(busy.Owner())
	if p.Planned(busy.Owner(), through) || !p.Planned(drainRule, through) {
		t.Error("a sender's request must keep its own round waiting, and no other")
	}
	c.onEvaluate = func(source.Subject) { c.tracker.Node("a", busy, source.Bulk) }
	c.input("a")
	if !p.Planned(busy.Owner(), through) || p.Planned(busy.Owner(), p.Requested(busy.Owner())) {
		t.Error("a request that came during the plan must stay open, and only that")
	}
}

func TestARoundWaitsForItsSourcesTimers(t *testing.T) {
	c := newTestCluster(testNode("a", "a"))
	p := progress{c.Cluster}
	state, seen := c.tracker.get("a")
	c.tracker.planned(state, seen, false, map[plan.SourceID]time.Time{drainRule: c.clock.Now().Add(time.Hour)})
	if !p.Planned(drainRule, p.Requested(drainRule)) {
		t.Error("it waits for a timer that is not due")
	}
	c.clock.Step(time.Hour)
	through := p.Requested(drainRule)
	if p.Planned(drainRule, through) {
		t.Error("it does not wait for a Node whose timer is due")
	}
	if c.input("a"); !p.Planned(drainRule, through) {
		t.Error("it waits after the Node was planned")
	}
}
