package nodebudget

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

func TestASourceThatWantsTooManyGetsNoneAndOthersGoOn(t *testing.T) {
	f := newFixture(t, 8, "haltAbove: 25%")
	f.ownBudgets[ruleA] = plan.Budget{Evict: plan.Limit{Count: 1}}
	f.want(ruleA, "n0 n1 n2", evict, label("a", "1")).want(ruleB, "n0 n7", cordon)
	f.has(evict, "").has(label("a", "1"), "").has(cordon, "n0 n7").reports("n1", plan.ReasonHeld, "haltAbove 25%")
	if hold := f.Report().Holds[0]; hold.Reason != health.ReasonHalted || hold.Used != 3 || hold.Allowed != 2 || hold.Count != 3 {
		t.Errorf("the hold is %+v", hold)
	}
	f.want(ruleA, "n2").run().after(haltSettle).has(evict, "n0")
}

func TestASourceCannotCreepPastTheHalt(t *testing.T) {
	f := newFixture(t, 4, "haltAbove: 2, changes: [Cordon, Untaint]")
	f.want(sender, "n0", cordon).run().want(sender, "n1", cordon).run().want(sender, "n2", cordon).has(cordon, "n0 n1")
	f.want(sender, "n0").run().after(haltSettle).has(cordon, "n1 n2")
}

func TestWhatIsStillArrivingIsCountedWhole(t *testing.T) {
	f := newFixture(t, 8)
	f.want(sender, "*", label("rack", "r1")).run().apply("b", "haltAbove: 25%, changes: [Relabel]")
	f.arriving = true
	f.want(sender, "n0", label("rack", "swapped")).has(label("rack", "swapped"), "")
	// It does not keep another source waiting.
	f.want(ruleA, "n0", cordon).has(cordon, "n0")
	f.arriving = false
	f.want(sender, "*", label("rack", "swapped")).has(label("rack", "swapped"), "")

	// It may still cordon a Node.
	f.want(sender, "n7", label("rack", "swapped"), cordon).has(cordon, "n0 n7")

	// The tail of the mistake does not pass while it is being undone.
	f.want(sender, "n0 n1 n2 n3 n4 n5", label("rack", "r1")).has(label("rack", "swapped"), "")
	f.arriving = true
	f.after(haltSettle).has(label("rack", "swapped"), "")
	f.arriving = false
	f.want(sender, "*", label("rack", "r1")).after(haltSettle).has(label("rack", "r1"), "*")
}

func TestAnApprovalPassesEverythingForTheNodesHeldThen(t *testing.T) {
	f := newFixture(t, 4, `haltAbove: 1, maxNodes: 1, windows: [{from: "12:00", to: "13:00", timeZone: UTC}]`)
	f.ownBudgets[ruleA] = plan.Budget{Fence: plan.Limit{Count: 1}}
	approval := f.want(ruleA, "n0 n1 n2", cordon).run().approve(ruleA, state.ByNodeBudget)
	f.want(ruleA, "n3", cordon).has(cordon, "n0 n1 n2")
	if left, known := f.Left(approval); !known || left.Len() > 0 || !f.own.Spent(approval.ID) {
		t.Errorf("%v is left of the approval", left)
	}
}

func TestAPacedApprovalPassesOnlyTheHalt(t *testing.T) {
	f := newFixture(t, 4, "haltAbove: 1, changes: [Cordon, Untaint]", "maxNodes: 1")
	approval := f.want(ruleA, "*", cordon).run().approve(ruleA, state.Paced)
	f.has(cordon, "n0").want(ruleA, "n0").has(cordon, "n1")
	if left, _ := f.Left(approval); !left.Equal(sets.New("n2", "n3")) {
		t.Errorf("%v is left of the approval", left)
	}
	f.apply("b0", "haltAbove: 1")
	f.want(ruleA, "n1").want(ruleA, "n2 n3", cordon, evict).has(evict, "").reports("n2", plan.ReasonHeld, "haltAbove 1")
}
