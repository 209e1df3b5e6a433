package eval

import (
	"errors"
	"testing"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/pick"
)

const pickingOne = withTaint + "pick: {count: 1}, "

// openSeats makes a table for the rule as it is now, which has yet to hear of these Nodes.
func (s *scenario) openSeats(awaited ...string) {
	options := pick.Options{Spec: *s.rule.Pick, Rule: "r", Replan: func([]string) {}, Unplanned: func() []string { return nil }, OnChange: func() {}}
	s.seats = pick.New(options, awaited, s.seats)
}

// restartWithSeats leaves only the record to know of the seat, and plans the Node for the first time.
func (s *scenario) restartWithSeats(tainted bool) {
	s.t.Helper()
	s.restart()
	s.seats = nil
	s.openSeats("n")
	s.after(0, tainted)
}

// wantRival reports a second Node that qualifies, and requires it to have the seat or not.
func (s *scenario) wantRival(picked bool) {
	s.t.Helper()
	rival := pick.Node{Name: "rival", Standing: pick.Qualifies}
	if answer := s.seats.Report(rival); !answer.Decided || (answer.Seat != nil) != picked {
		s.t.Fatalf("the rival is told %+v, want picked %t", answer, picked)
	}
}

func TestAnUndecidedPickChangesNothingAndHoldsGates(t *testing.T) {
	s := newScenario(t, pickingOne)
	s.openSeats("n", "late")
	s.after(0, false)
	if len(s.found.GateHolds) == 0 || !s.found.Provisional || len(s.node.Annotations) > 0 {
		t.Errorf("the findings are %+v, and the annotations %v", s.found, s.node.Annotations)
	}
	s.wantNotes()
	s.seats.Remove("late")
	s.after(0, true)
	s.restartWithSeats(true)
}

func TestAnUnpickedNodeGetsNoRecord(t *testing.T) {
	s := newScenario(t, pickingOne+"clearAfter: 1m, deletionPolicy: Keep")
	s.openSeats()
	s.wantRival(true)
	if s.after(0, false); len(s.node.Annotations)+len(s.found.GateHolds) > 0 {
		t.Errorf("the annotations are %v, and the holds %v", s.node.Annotations, s.found.GateHolds)
	}
}

func TestAHeldPickKeepsItsSeatThroughARestart(t *testing.T) {
	s := newScenario(t, pickingOne+"when: [{"+podCheck+", for: 1m}]")
	s.held = true
	s.podReady(true)
	s.openSeats()
	s.after(0, false)
	s.after(time.Minute, false)
	s.restartWithSeats(false)
	s.wantRival(false)
	s.held = false
	s.after(0, true)
}

func TestAHolderStaysWhileUnknownOrPaused(t *testing.T) {
	s := newScenario(t, pickingOne+"when: [{"+podCheck+"}]")
	s.podReady(true)
	s.openSeats()
	s.after(0, true)
	s.podReady(false)
	s.readErr = errors.New("forbidden")
	s.after(0, true)
	s.wantRival(false)
	s.restartWithSeats(true)
	s.wantRival(false)

	s.readErr, s.node.Labels[plan.PausedLabel] = nil, ""
	s.after(0, true)
	s.wantRival(false)
	delete(s.node.Labels, plan.PausedLabel)
	s.after(0, false)
	s.wantRival(true)
}

func TestClearAfterOutlastsTheSeat(t *testing.T) {
	s := newScenario(t, pickingOne+"when: [{condition: {type: A}}], clearAfter: 1m")
	s.report("A", "True")
	s.openSeats()
	s.after(0, true)
	s.report("A", "False")
	s.after(0, true)
	s.wantRival(true)

	// To qualify again brings back neither the seat nor a longer wait.
	s.after(30*time.Second, true)
	s.report("A", "True")
	s.after(0, true)
	s.wantRecheck(30 * time.Second)
	s.after(30*time.Second, false)
	s.wantRival(true)
}

func TestALowerCountDoesNotWaitForClearAfter(t *testing.T) {
	s := newScenario(t, pickingOne+"clearAfter: 1h")
	s.openSeats()
	s.after(0, true)
	s.edit(withTaint + "pick: {count: 0}, clearAfter: 1h")
	s.openSeats("n")
	s.after(0, true)
	if s.after(0, false); len(s.node.Annotations) > 0 {
		t.Errorf("the annotations are %v", s.node.Annotations)
	}
}
