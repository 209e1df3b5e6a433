package plan_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/plan/plantest"
)

// A failure prints its seed; -rapid.seed repeats it and -rapid.checks looks harder.

func TestSecondPlanIsEmpty(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := plantest.Input(t)
		// An override whose removal is refused is not tried again: the command reports that.
		if len(in.StartOverrides) == 0 && rapid.Bool().Draw(t, "refuse") {
			in.Refused = map[plan.Key]string{rapid.SampledFrom(plantest.Keys).Draw(t, "refused"): "denied"}
		}
		first := plan.Compute(in)
		again := plantest.Again(in, first)
		spoilt := again.Prior.Trust != plan.Intact && !paused(in) && !slices.Contains(in.Backoff, plan.RecordKey(in.Instance))
		if second := plan.Compute(again); spoilt || !second.Empty() {
			t.Fatalf("after %+v\nwith the record %s\nthe next plan has %+v\nand the record  %s", first.Changes, first.RecordText, second.Changes, second.RecordText)
		}
	})
}

func TestForeignEntriesAreUntouched(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := plantest.Input(t)
		before := in.Node.DeepCopy()
		after := plan.Compute(in).After(in)
		if diff := cmp.Diff(before, in.Node); diff != "" {
			t.Fatalf("planning changed its input: %s", diff)
		}
		for _, key := range plantest.Keys {
			value, present := plan.Lookup(before, key)
			if mayTouch(in, key, present) {
				continue
			}
			if got, stillPresent := plan.Lookup(after, key); got != value || stillPresent != present {
				t.Fatalf("%s went from %q (%v) to %q (%v)", key, value, present, got, stillPresent)
			}
			isKey := func(taint corev1.Taint) bool { return plan.TaintKey(taint.Key, taint.Effect) == key }
			if i := slices.IndexFunc(before.Spec.Taints, isKey); i >= 0 && !slices.Contains(in.Node.Spec.Taints, after.Spec.Taints[slices.IndexFunc(after.Spec.Taints, isKey)]) {
				t.Fatalf("%s lost its timeAdded", key)
			}
		}
	})
}

// mayTouch is the promise in its own terms: owned, gated, overridden, adopted, or wanted while missing.
func mayTouch(in plan.Input, key plan.Key, present bool) bool {
	for _, source := range in.Prior.Sources {
		if entry, _ := source.Entry(key); entry.Owned {
			return true
		}
	}
	for _, source := range in.Sources {
		for _, want := range source.Wants {
			acts := source.State == plan.Active && !source.DryRun && want.Key == key
			if acts && (want.Mode == plan.Enforce && (source.Adopt || !present) || want.Mode == plan.Once && !present) {
				return true
			}
		}
	}
	return covers(in.StartOverrides, key) || slices.ContainsFunc(in.Gates, func(gate plan.Gate) bool { return gate.Open && gate.Taint.Covers(key) })
}

func covers(overrides []plan.Override, key plan.Key) bool {
	return slices.ContainsFunc(overrides, func(o plan.Override) bool { return o.Key.Covers(key) })
}

func paused(in plan.Input) bool { return present(in.Node, plan.LabelKey(plan.PausedLabel)) }

func present(node *corev1.Node, key plan.Key) bool {
	_, found := plan.Lookup(node, key)
	return found
}

// undisturbed draws an input with a sound record and no override, on which nothing is put off.
func undisturbed(t *rapid.T) plan.Input { return withoutSteering(plantest.Input(t)) }

func withoutSteering(in plan.Input) plan.Input {
	delete(in.Node.Labels, plan.PausedLabel)
	in.Backoff, in.GateHolds, in.StartOverrides, in.EndOverrides = nil, nil, nil, nil
	if in.Prior.Trust != plan.Intact || len(in.Prior.Overrides) > 0 {
		repair := plan.Input{Instance: in.Instance, Now: in.Now.Add(48 * time.Hour), Node: in.Node, Prior: in.Prior}
		in.Node = plan.Compute(repair).After(repair)
		in.Prior = plan.ReadRecord(in.Node, in.Instance, "")
	}
	return in
}

func TestOrderDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := plantest.Input(t)
		shuffled := in
		shuffled.Sources = rapid.Permutation(in.Sources).Draw(t, "sources")
		shuffled.Gates = rapid.Permutation(in.Gates).Draw(t, "gates")
		for i := range shuffled.Sources {
			shuffled.Sources[i].Wants = rapid.Permutation(shuffled.Sources[i].Wants).Draw(t, "wants")
		}
		if diff := cmp.Diff(plan.Compute(in), plan.Compute(shuffled)); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestUnknownSourcesChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := withoutSteering(plantest.Converged(t))
		in.Sources, in.Gates = nil, nil
		if result := plan.Compute(in); !result.Empty() {
			t.Fatalf("with every source unknown, the plan has %+v\nand turns %s\ninto      %s", result.Changes, in.Prior.Text, result.RecordText)
		}
	})
}

// After a change has had to wait, ownership may pass between the sources of its entry.
func TestUnknownSourcesKeepTheirEntriesOwned(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := undisturbed(t)
		in.Sources, in.Gates = nil, nil
		result := plan.Compute(in)
		sameKeys := maps.EqualFunc(in.Prior.Owners(), result.Record.Owners(), func(_, _ plan.SourceID) bool { return true })
		if len(result.Changes) > 0 || !sameKeys {
			t.Fatalf("with every source unknown, the plan has %+v\nand turns %s\ninto      %s", result.Changes, in.Prior.Text, result.RecordText)
		}
	})
}

func TestSourcesThatGoLeaveNothingOwned(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := undisturbed(t)
		in.Sources, in.Gates = nil, nil
		for _, recorded := range in.Prior.Sources {
			in.Sources = append(in.Sources, plan.Source{ID: recorded.SourceID, State: plan.Active})
		}
		after := plan.Compute(in).After(in)
		var gone []plan.Key
		if !in.Prior.OnceDone {
			gone = append(gone, plan.RecordKey(in.Instance), plan.SealKey(in.Instance))
		}
		for _, recorded := range in.Prior.Sources {
			for _, entry := range recorded.Entries {
				if entry.Owned {
					gone = append(gone, entry.Key)
				}
			}
		}
		for _, key := range gone {
			if _, present := plan.Lookup(after, key); present {
				t.Fatalf("%s is left", key)
			}
		}
	})
}
