package plan_test

import (
	"encoding/json"
	"slices"
	"testing"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"pgregory.net/rapid"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/plan/plantest"
)

func TestOtherSourcesLandOnACrowdedNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := plantest.Crowded(t)
		others := []plan.Source{machine(want(label, "m")), rule("drain", want(taint, "")), claim("ops", want(plan.CordonKey(), ""))}
		in.Node = plan.Plan{Changes: []plan.Change{{Entry: plan.Entry{Key: startup}, Action: plan.Add}}}.After(in)
		in.Sources, in.Gates = slices.Concat(in.Sources, others), []plan.Gate{openGate}
		result := plan.Compute(in)
		again := plantest.Again(in, result)
		for _, source := range others {
			if !present(again.Node, source.Wants[0].Key) {
				t.Fatalf("%s did not land: %v", source.ID, result.Notes)
			}
		}
		if present(again.Node, startup) {
			t.Fatalf("the gate stays shut: %v", result.Notes)
		}
		again.Sources, again.StartOverrides = nil, longestOverride(again.Now)
		if overridden := plan.Compute(again); !overridden.Fits(again) || len(overridden.Record.Overrides) != 1 {
			t.Fatal("an override does not fit")
		}
	})
}

func TestACrowdedNodeStaysWithinItsLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := plantest.Crowded(t)
		result := plan.Compute(in)
		again := plantest.Again(in, result)
		if err := apivalidation.ValidateAnnotationsSize(again.Node.Annotations); err != nil || again.Prior.Trust != plan.Intact {
			t.Fatal(err, again.Prior.Trust)
		}
		if (result.Record.Version > 1) != (len(result.RecordText) > plan.MaxRecordBytes) {
			t.Fatalf("a record of %d bytes has version %d", len(result.RecordText), result.Record.Version)
		}
		used := map[plan.SourceID]int{}
		for _, source := range result.Record.Sources {
			text, _ := json.Marshal(source)
			if used[source.Owner()] += len(text); used[source.Owner()] > 72<<10 {
				t.Fatalf("%s has %d bytes of the record", source.SourceID, used[source.Owner()])
			}
		}
		for _, source := range in.Sources {
			for _, w := range source.Wants {
				if present(in.Node, w.Key) && !present(again.Node, w.Key) {
					t.Fatalf("%s was evicted", w.Key)
				}
			}
		}
		// What the first write frees may let more in, but never takes anything off.
		for range 4 {
			if result = plan.Compute(again); result.Empty() {
				return
			}
			sameChanges(t, nil, without(result.Changes, func(c plan.Change) bool { return !c.Action.Removes() }))
			again = plantest.Again(again, result)
		}
		t.Fatal("the Node does not converge")
	})
}

func TestASenderAloneGetsAllThatVersion1GaveIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := plantest.Crowded(t)
		in.Node, in.Prior = newScenario(nil).Node, plan.Prior{}
		for i := range in.Sources {
			id := &in.Sources[i].ID
			id.Name, id.Claim = "alone", id.Name+id.Claim
		}
		// Keep the claims that the first release had room for.
		for in.Version1 = true; len(plan.Compute(in).Notes) > 0; {
			in.Sources = in.Sources[1:]
		}
		before := plan.Compute(in)
		in.Version1 = false
		if now := plan.Compute(in); now.RecordText != before.RecordText {
			t.Fatalf("the record went from %d to %d bytes: %v", len(before.RecordText), len(now.RecordText), now.Notes)
		}
	})
}
