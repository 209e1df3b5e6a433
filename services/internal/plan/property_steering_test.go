package plan_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/plan/plantest"
)

func sameChanges(t *rapid.T, want, got []plan.Change) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatal(diff)
	}
}

func without(changes []plan.Change, drop func(plan.Change) bool) []plan.Change {
	return slices.DeleteFunc(slices.Clone(changes), drop)
}

func lifts(c plan.Change) bool { return c.Action == plan.Lift }

func TestAnOverrideKeepsItsEntryOffUntilItEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := undisturbed(t)
		key := rapid.SampledFrom(append(slices.Clone(plantest.Keys), plan.TaintKey("example.com/a", ""))).Draw(t, "key")
		until, other := in.Now.Add(time.Hour), func(c plan.Change) bool { return key.Covers(c.Key) }
		plain := plan.Compute(in)
		in.StartOverrides = []plan.Override{{Key: key, Since: in.Now, Until: until}}
		first := plan.Compute(in)
		sameChanges(t, without(plain.Changes, other), without(first.Changes, other))

		later := plantest.Next(t, first.After(in), 4)
		later.StartOverrides, later.EndOverrides = nil, nil
		if rapid.Bool().Draw(t, "first sync") {
			later.Sources = []plan.Source{machine(as(plan.Once, plantest.Keys[3]), as(plan.Once, plantest.Keys[4]), as(plan.Once, plantest.Keys[5]))}
		}
		second := plan.Compute(later)
		for _, covered := range plantest.Keys {
			if key.Covers(covered) && (present(later.Node, covered) || present(second.After(later), covered)) {
				t.Fatalf("%s is on the Node", covered)
			}
		}
		if !second.Deadline.Equal(until) {
			t.Fatalf("the deadline is %v, want %v", second.Deadline, until)
		}

		ended := later
		ended.EndOverrides, later.Now = []plan.Key{key}, until
		expired := plan.Compute(later)
		if sameChanges(t, plan.Compute(ended).Changes, expired.Changes); len(expired.Record.Overrides) > 0 {
			t.Fatalf("the override is left: %s", expired.RecordText)
		}
	})
}

func TestBackoffPutsOffOnlyItsOwnEntry(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := undisturbed(t)
		plain := plan.Compute(in)
		if len(plain.Changes) == 0 {
			return
		}
		key := rapid.SampledFrom(plain.Changes).Draw(t, "fought over").Key
		in.Backoff = []plan.Key{key}
		result := plan.Compute(in)
		exempt := key.Kind == plan.Label && result.LiftsGate()
		sameChanges(t, without(plain.Changes, func(c plan.Change) bool { return c.Key == key && !exempt }), result.Changes)

		again := plantest.Again(in, result)
		again.Backoff = nil
		want, wanted := plan.Lookup(plain.After(in), key)
		if got, has := plan.Lookup(plan.Compute(again).After(again), key); got != want || has != wanted {
			t.Fatalf("after the backoff %s is %q (%v), want %q (%v)", key, got, has, want, wanted)
		}
	})
}

func TestAHoldStopsGatesAndNothingElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := undisturbed(t)
		plain := plan.Compute(in)
		in.GateHolds = []plan.GateHold{{Reason: "not read yet"}}
		held := plan.Compute(in)
		if held.LiftsGate() {
			t.Fatalf("a gate opened: %+v", held.Changes)
		}
		gated := func(c plan.Change) bool {
			return slices.ContainsFunc(in.Gates, func(g plan.Gate) bool { return g.Taint.Covers(c.Key) })
		}
		sameChanges(t, without(plain.Changes, gated), without(held.Changes, gated))

		again := plantest.Again(in, held)
		again.GateHolds = nil
		after := plan.Compute(again).After(again)
		for _, change := range plain.Changes {
			if lifts(change) && present(after, change.Key) {
				t.Fatalf("%s stays after the hold", change.Key)
			}
		}
	})
}

func TestOnlyAnOverrideChangesAPausedNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := plantest.Input(t)
		in.Node = plan.Plan{Changes: []plan.Change{{Entry: plan.Entry{Key: plan.LabelKey(plan.PausedLabel)}, Action: plan.Add}}}.After(in)
		result := plan.Compute(in)
		if len(in.StartOverrides)+len(in.EndOverrides) == 0 && !result.Empty() {
			t.Fatalf("the plan has %+v and the record %s", result.Changes, result.RecordText)
		}
		sameChanges(t, nil, without(result.Changes, func(c plan.Change) bool { return c.Action == plan.Remove && c.Source.Kind == plan.Operator }))
		owners := result.Record.Owners()
		for key, owner := range in.Prior.Owners() {
			if _, owned := owners[key]; !owned && !covers(result.Record.Overrides, key) {
				t.Fatalf("%s of %s is no longer owned", key, owner)
			}
		}
	})
}

func TestASpoiltRecordIsRestoredOrRemovesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := undisturbed(t)
		if in.Prior.Text == "" {
			return
		}
		plain, lastGood, recordKey := plan.Compute(in), in.Prior.Text, plan.RecordKey(in.Instance)
		forged := plan.Input{Instance: in.Instance, Node: in.Node, Sources: []plan.Source{adopting(rule("forger"))}}
		for _, key := range plantest.Keys {
			forged.Sources[0].Wants = append(forged.Sources[0].Wants, want(key, ""))
		}
		in.Node.Annotations[recordKey.Name] = rapid.SampledFrom([]string{plan.Compute(forged).RecordText, "", "{"}).Draw(t, "text")
		in.Sources = append(in.Sources, rule("forger"))

		in.Prior = plan.ReadRecord(in.Node, in.Instance, lastGood)
		restored := plan.Compute(in)
		if sameChanges(t, plain.Changes, restored.Changes); restored.RecordText != plain.RecordText || !restored.RecordChanges {
			t.Fatalf("the record became %s, want %s", restored.RecordText, plain.RecordText)
		}

		in.Prior = plan.ReadRecord(in.Node, in.Instance, "")
		lost := plan.Compute(in)
		if slices.ContainsFunc(lost.Changes, func(c plan.Change) bool { return c.Action == plan.Remove }) || !lost.Record.Initialized() {
			t.Fatalf("with a lost record, the plan has %+v and the record %s", lost.Changes, lost.RecordText)
		}
	})
}

func TestARetaintGoesOnlyThroughItsGates(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in, key := undisturbed(t), plantest.Keys[5]
		id := plan.SourceID{Kind: plan.NodeGate, Name: "retaint"}
		in.Node = plan.Plan{Changes: []plan.Change{{Entry: plan.Entry{Key: key}, Action: plan.Remove}}}.After(in)
		in.Gates = append(in.Gates, plan.Gate{Source: id, Taint: key})
		in.Sources = append(in.Sources, plan.Source{ID: id, State: plan.Active, Priority: 9, Wants: []plan.Want{want(key, "")}})
		in.Sources = slices.DeleteFunc(in.Sources, func(s plan.Source) bool { return s.ID.Kind == plan.Machine })
		in.Sources = append(in.Sources, machine())
		shut := plan.Compute(in)
		if !present(shut.After(in), key) {
			t.Fatalf("a shut gate did not put its taint back: %+v", shut.Changes)
		}

		in = plantest.Again(in, shut)
		in.Gates[len(in.Gates)-1].Open, in.Sources[len(in.Sources)-2].Wants[0].Mode = true, plan.Leave
		if rapid.Bool().Draw(t, "held") {
			in.GateHolds = []plan.GateHold{{Reason: "not read yet"}}
		}
		open := plan.Compute(in)
		recorded, _ := open.Record.Source(id)
		_, counted := recorded.Entry(key)
		waits := len(in.GateHolds) > 0 || slices.ContainsFunc(in.Gates, func(g plan.Gate) bool { return !g.Open && g.Taint.Covers(key) })
		if stays := present(open.After(in), key); stays != counted || waits && !stays {
			t.Fatalf("the taint stays: %v, counts against its gate: %v, must wait: %v", stays, counted, waits)
		}
	})
}
