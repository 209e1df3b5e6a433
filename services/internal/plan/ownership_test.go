package plan_test

import (
	"testing"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
)

func TestWhatWasThereFirstIsLeftAsFound(t *testing.T) {
	s := newScenario(t).byHand(plan.Add, label, "hand").byHand(plan.Add, plan.CordonKey(), "")
	s.sync(rule("r", want(label, "rule"), want(plan.CordonKey(), ""))).has(label, "hand").notes(plan.ReasonConflict, `"hand" was there first`)
	s.sync(rule("r")).has(label, "hand").has(plan.CordonKey(), "").lacks(plan.RecordKey(instance))
}

func TestAFoundEntryIsOursOnceWeHadToSetIt(t *testing.T) {
	s := newScenario(t).byHand(plan.Add, taint, "").sync(rule("r", want(taint, "")))
	s.byHand(plan.Remove, taint, "").sync(rule("r", want(taint, ""))).has(taint, "")
	s.sync(rule("r")).lacks(taint)
}

func TestAdoptionTakesOverAndRemovesLater(t *testing.T) {
	s := newScenario(t).byHand(plan.Add, label, "hand")
	s.sync(adopting(rule("r", want(label, "rule")))).has(label, "rule")
	s.sync(rule("r")).lacks(label)
}

func TestALoserAdoptsNothingForTheWinner(t *testing.T) {
	s := newScenario(t).byHand(plan.Add, label, "hand")
	s.sync(withPriority(1, rule("a", want(label, "a"))), adopting(rule("b", want(label, "b")))).has(label, "hand")
	s.sync(rule("a"), rule("b")).has(label, "hand")
}

func TestAnEntryStaysUntilItsLastSourceGoes(t *testing.T) {
	s := newScenario(t).sync(rule("a", want(taint, "")), claim("b", want(taint, "")))
	s.sync(rule("a"), claim("b", want(taint, ""))).has(taint, "")
	s.sync(claim("b")).lacks(taint)
}

func TestPrecedence(t *testing.T) {
	wins, loses := want(label, "wins"), want(label, "loses")
	for name, sources := range map[string][2]plan.Source{
		"Machine over priority": {machine(wins), withPriority(9, rule("a", loses))},
		"priority over kind":    {withPriority(1, claim("z", wins)), rule("a", loses)},
		"rule over claim":       {rule("z", wins), claim("a", loses)},
		"name":                  {rule("a", wins), rule("b", loses)},
	} {
		t.Run(name, func(t *testing.T) {
			newScenario(t).sync(sources[1], sources[0]).has(label, "wins").notes(plan.ReasonConflict, sources[1].ID.String())
		})
	}
}

func TestAFrozenSourceKeepsButDoesNotEnforce(t *testing.T) {
	s := newScenario(t).sync(rule("a", want(label, "1"), want(taint, "")))
	s.byHand(plan.Remove, taint, "").sync().wroteNothing()
	s.sync(rule("b", want(label, "2"), want(taint, ""))).has(label, "1").has(taint, "").notes(plan.ReasonConflict, "rule/a comes first")
}

func TestAFrozenLoserDoesNotKeepTheWinnersValue(t *testing.T) {
	loser := rule("b", want(label, "b"), want(taint, "b"))
	s := newScenario(t).sync(rule("a", want(label, "a"), want(taint, "a")), loser)
	s.sync(rule("a")).lacks(label).has(taint, "a")
	s.sync(loser).has(label, "b").has(taint, "b")
}

func TestADormantMachineYieldsOnlyToAdoption(t *testing.T) {
	dormant := plan.Source{ID: plan.SourceID{Kind: plan.Machine}, State: plan.Dormant}
	s := newScenario(t).sync(machine(want(label, "machine")))
	s.sync(dormant, rule("r", want(label, "rule"))).has(label, "machine")
	s.sync(dormant, adopting(rule("r", want(label, "rule")))).has(label, "rule")
	s.sync(dormant, rule("r")).lacks(label)
}

func TestLeavingKeepsTheValue(t *testing.T) {
	s := newScenario(t).sync(rule("r", want(taint, "v")))
	s.sync(rule("r", as(plan.Leave, taint))).has(taint, "v").lacks(plan.SealKey(instance))
}

func TestABadEntryKeepsItsValueAndSpoilsNothing(t *testing.T) {
	s := newScenario(t).sync(rule("r", want(label, "old")))
	s.sync(rule("r", want(label, "new™"), want(taint, ""))).has(label, "old").has(taint, "").notes(plan.ReasonInvalid, "new™")
	s.sync(rule("r", want(taint, "1"), want(taint, "2"))).lacks(label).has(taint, "").notes(plan.ReasonInvalid, "twice")
}

func TestARefusedRemovalStaysOwned(t *testing.T) {
	s := newScenario(t).sync(claim("c", want(taint, ""), want(label, "")))
	s.Refused = map[plan.Key]string{taint: "denied"}
	s.sync(claim("c")).lacks(label).has(taint, "").notes(plan.ReasonRefused, "denied")
	if entry, _ := s.last.Record.Sources[0].Entry(taint); !entry.Leaving {
		t.Errorf("the record would make the claim want its taint again: %s", s.last.RecordText)
	}
	s.Refused = nil
	s.sync(claim("c")).lacks(taint)
}

func TestARefusedOnceOnlyTaintIsOwed(t *testing.T) {
	s := newScenario(t)
	s.Refused = map[plan.Key]string{taint: "denied"}
	s.sync(machine(as(plan.Once, taint), as(plan.Once, startup))).lacks(taint).has(startup, "")
	if entries := s.last.Record.Sources[0].Entries; len(entries) != 1 || entries[0].Key != taint || !entries[0].Owed {
		t.Fatalf("only the refused taint should be owed: %s", s.last.RecordText)
	}
	s.Refused = nil
	s.sync(machine(as(plan.Once, taint))).has(taint, "")
	s.sync(machine()).has(taint, "").has(startup, "")
}

func TestBackoffSparesOtherEntries(t *testing.T) {
	s := newScenario(t).sync(rule("r", want(label, "1"))).byHand(plan.Remove, label, "")
	s.Backoff = []plan.Key{label}
	s.sync(rule("r", want(label, "1"))).wroteNothing()
	s.sync(rule("r", want(label, "1"), want(taint, ""))).lacks(label).has(taint, "")
}

func TestAPausedNodeTakesOnlyOverrides(t *testing.T) {
	s := newScenario(t).sync(rule("r", want(taint, ""))).byHand(plan.Add, plan.LabelKey(plan.PausedLabel), "")
	s.sync(rule("r", want(label, ""))).wroteNothing().notes(plan.ReasonPaused, plan.PausedLabel)
	s.StartOverrides = []plan.Override{{Key: taint, Until: s.Now.Add(time.Hour)}}
	s.sync(rule("r", want(label, ""))).lacks(taint).lacks(label)
}

func TestAnOverrideHoldsUntilItEnds(t *testing.T) {
	s := newScenario(t).byHand(plan.Add, taint, "")
	until := s.Now.Add(time.Hour)
	s.StartOverrides = []plan.Override{{Key: plan.TaintKey(taint.Name, ""), Until: until, Reason: "false alarm"}}
	s.sync().lacks(taint)
	s.sync(adopting(claim("c", want(taint, "")))).lacks(taint).notes(plan.ReasonOverridden, "false alarm")
	if !s.last.Deadline.Equal(until) {
		t.Errorf("the deadline is %v, want %v", s.last.Deadline, until)
	}
	s.Now = until
	s.sync(claim("c", want(taint, ""))).has(taint, "")
}

func TestADryRunReportsAndWritesNothing(t *testing.T) {
	dry := rule("r", want(taint, "v"))
	dry.DryRun = true
	newScenario(t).sync(dry).wroteNothing().notes(plan.ReasonDryRun, `would add it with the value "v"`)
}
