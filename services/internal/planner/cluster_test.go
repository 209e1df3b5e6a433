package planner

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner/nodebudget"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

var (
	drainRule = plan.SourceID{Kind: plan.Rule, Name: "drain"}
	drain     = plan.TaintKey("example.com/drain", corev1.TaintEffectNoExecute)
	pool      = plan.LabelKey("example.com/pool")
	startup   = plan.TaintKey("example.com/starting", corev1.TaintEffectNoSchedule)
)

// testCluster has one source, which wants the same on every Node and may evict on one.
type testCluster struct {
	*Cluster
	clock *clocktesting.FakeClock
	id    plan.SourceID
	wants []plan.Key
	gates []plan.Gate
	// onEvaluate may be nil.
	onEvaluate func(source.Subject)
}

func newTestCluster(nodes ...*corev1.Node) *testCluster {
	c := &testCluster{clock: clocktesting.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)), id: drainRule, wants: []plan.Key{drain}}
	s := &Sources{instance: "test", clock: c.clock, clusters: map[*Cluster]bool{}}
	s.nodeBudgets = nodebudget.NewCatalog(dynamic.NewForConfigOrDie(&rest.Config{}), nodebudget.CatalogOptions{})
	s.controls.Store(&controls{})
	c.Cluster = s.newCluster(Target{})
	c.tracker.ledger.Stale = func() bool { return false }
	c.providers = []source.Provider{c}
	c.policies, s.clusters[c.Cluster] = c.newPolicies(), true
	for _, node := range nodes {
		c.nodeChanged(nil, node, true)
	}
	return c
}

func (*testCluster) HasSynced() bool { return true }

func (c *testCluster) Evaluate(_ context.Context, subject source.Subject, findings *source.Findings) {
	if c.onEvaluate != nil {
		c.onEvaluate(subject)
	}
	s := plan.Source{ID: c.id, State: plan.Active}
	for _, key := range c.wants {
		s.Wants = append(s.Wants, plan.Want{Entry: plan.Entry{Key: key}})
	}
	findings.Sources, findings.Gates = []plan.Source{s}, slices.Clone(c.gates)
	findings.SetBudget(c.id, plan.Budget{Evict: plan.Limit{Count: 1}})
}

// NewlySelects stands for a further rule that selects Nodes with the drain taint.
func (*testCluster) NewlySelects(before, after *corev1.Node) []plan.SourceID {
	if plan.Tainted(after, drain) && !plan.Tainted(before, drain) {
		return []plan.SourceID{{Kind: plan.Rule, Name: "further"}}
	}
	return nil
}

func testNode(name, uid string, taints ...plan.Key) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(uid), ResourceVersion: "1"}}
	for _, key := range taints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key.Name, Effect: key.Effect})
	}
	return node
}

func (c *testCluster) input(name string) plan.Input {
	gathered, _ := c.Gather(context.Background(), name, c.clock.Now())
	return gathered.Input
}

func written(in plan.Input) *corev1.Node { return plan.Compute(in).After(in) }

func (c *testCluster) drains(name string) bool { return plan.Tainted(written(c.input(name)), drain) }

func (c *testCluster) peekDrains(name string) bool {
	gathered, _ := c.Peek(context.Background(), name, c.clock.Now())
	return plan.Tainted(written(gathered.Input), drain)
}

// subject is what a source is told of the Node n.
func (c *testCluster) subject() (subject source.Subject) {
	c.onEvaluate = func(s source.Subject) { subject = s }
	c.input("n")
	return subject
}

func (c *testCluster) pauseAll() {
	c.sources.SetControls(state.Controls{Pauses: []state.Pause{{}}}, nil)
}

func TestAPausedSourceSpendsNoBudget(t *testing.T) {
	c := newTestCluster(testNode("a", "a"), testNode("b", "b"))
	c.pauseAll()
	if c.drains("a") {
		t.Error("a paused source adds its taint")
	}
	c.sources.SetControls(state.Controls{}, nil)
	if !c.drains("b") || c.drains("a") {
		t.Error("the room did not go to the first Node that asked after the pause")
	}
}

func TestTheLookaheadSeesWhatTheBudgetLeaves(t *testing.T) {
	c := newTestCluster(testNode("a", "a", startup), testNode("b", "b", startup))
	c.gates = []plan.Gate{{Source: plan.SourceID{Kind: plan.NodeGate, Name: "g"}, Taint: startup, Open: true}}
	if !plan.Tainted(written(c.input("a")), startup) {
		t.Error("the gate opens in a write that makes a further source select the Node")
	}
	if plan.Tainted(written(c.input("b")), startup) {
		t.Error("the gate waits for what a held taint would bring about")
	}
}

func TestTraitsDecideWhatPoliciesDoToAKind(t *testing.T) {
	for kind, want := range map[plan.SourceKind]struct{ budgeted, pauseHoldsGates bool }{
		plan.Machine: {pauseHoldsGates: true}, plan.Rule: {budgeted: true}, plan.Sender: {budgeted: true}, "unlisted": {budgeted: true},
	} {
		c := newTestCluster(testNode("a", "a"), testNode("b", "b"))
		c.id.Kind = kind
		if !c.drains("a") || c.drains("b") == want.budgeted {
			t.Errorf("%s: want budgeted %t", kind, want.budgeted)
		}
		c.sources.SetControls(state.Controls{}, errors.New("forbidden"))
		if in := c.input("a"); in.Sources[0].State != plan.Frozen || len(in.GateHolds) > 0 != want.pauseHoldsGates {
			t.Errorf("%s: while pauses are unknown, got %+v and the holds %v", kind, in.Sources, in.GateHolds)
		}
	}
}

func TestStateLastsAsLongAsTheNodeObject(t *testing.T) {
	type visits int
	c := newTestCluster(testNode("n", "first"))
	visit := func() visits {
		count := source.StateOf[visits](c.subject().State)
		*count++
		return *count
	}
	visit()
	c.nodeChanged(testNode("n", "first"), testNode("n", "first"), false)
	if visit() != 2 {
		t.Error("an update lost the state")
	}
	c.nodeChanged(testNode("n", "first"), testNode("n", "second"), false)
	if visit() != 1 {
		t.Error("a new Node of the same name inherited the state")
	}
	c.nodeChanged(testNode("n", "second"), nil, false)
	if _, exists := c.Gather(t.Context(), "n", c.clock.Now()); exists || c.tracker.states.Get("n") != nil {
		t.Error("a deleted Node still has a state")
	}
}

func TestANodeThatGoesFreesItsRoom(t *testing.T) {
	for name, successor := range map[string]*corev1.Node{"deleted": nil, "replaced": testNode("a", "second")} {
		c := newTestCluster(testNode("a", "first"), testNode("b", "b"))
		holder := written(c.input("a"))
		if c.nodeChanged(testNode("a", "first"), holder, false); c.drains("b") {
			t.Fatal("the budget is exceeded")
		}
		if c.nodeChanged(holder, successor, false); !c.drains("b") {
			t.Errorf("a %s Node keeps its room", name)
		}
	}
}

func TestOnlyTheFirstPlanOfAJoiningNodeNeedsNoRoom(t *testing.T) {
	c := newTestCluster(testNode("a", "a"))
	c.drains("a")
	c.nodeChanged(nil, testNode("b", "b"), false)
	c.nodeChanged(nil, testNode("c", "c"), false)
	if !c.drains("b") {
		t.Error("a joining Node is held")
	}
	c.wants = []plan.Key{pool}
	c.input("c")
	if c.wants = []plan.Key{drain}; c.drains("c") {
		t.Error("a Node that has been planned still passes the budget")
	}
}

func TestAMachineThatRegistersAgainIsKnownForADay(t *testing.T) {
	for away, want := range map[time.Duration]bool{time.Minute: true, rememberDeleted + time.Minute: false} {
		first, second := testNode("n", "first"), testNode("n", "second")
		first.Spec.ProviderID, second.Spec.ProviderID = "p://id", "p://id"
		c := newTestCluster(first, testNode("other", "other"))
		c.tracker.forget(first, c.clock.Now())
		c.clock.Step(away)
		c.nodeChanged(testNode("other", "other"), nil, false)
		c.tracker.observe(second, false, c.clock.Now())
		if subject := c.subject(); subject.Reregistered != want || !subject.JoinedAt.Equal(c.clock.Now()) {
			t.Errorf("after %s: reregistered %t, joined at %s", away, subject.Reregistered, subject.JoinedAt)
		}
	}
}

func TestABulkChangeLastsUntilEachNodeIsGatheredOrGone(t *testing.T) {
	c := newTestCluster(testNode("a", "a"), testNode("b", "b"))
	expect := func(want bool, after string) {
		t.Helper()
		if c.AllPlanned() != want {
			t.Errorf("after %s, AllPlanned is %t", after, !want)
		}
	}
	c.input("a")
	expect(false, "one Node of two")
	c.nodeChanged(testNode("b", "b"), nil, false)
	expect(true, "the other's deletion")
	c.tracker.Node("a", plan.SourceID{Kind: plan.Sender, Name: "busy"}, source.Bulk)
	expect(true, "a sender's bulk change")

	c.ReplanAll()
	c.onEvaluate = func(source.Subject) { c.ReplanAll() }
	c.input("a")
	expect(false, "a change during the Gather")
	c.onEvaluate = nil
	c.input("a")
	expect(true, "a further Gather")
}

func TestPeeksChangeNoAnswer(t *testing.T) {
	type mark struct{}
	c := newTestCluster(testNode("a", "a"), testNode("b", "b"))
	c.onEvaluate = func(subject source.Subject) {
		if source.PeekState[mark](subject.State) != nil {
			t.Error("a peek's state was kept")
		}
		source.StateOf[mark](subject.State)
	}
	var peeks sync.WaitGroup
	for _, name := range []string{"a", "b", "a", "b"} {
		peeks.Go(func() {
			if !c.peekDrains(name) {
				t.Errorf("another peek took the room of %s", name)
			}
		})
	}
	peeks.Wait()

	c.nodeChanged(testNode("b", "b"), written(c.input("b")), false)
	c.nodeChanged(nil, testNode("joining", "joining"), false)
	if c.peekDrains("a") || c.peekDrains("joining") || !c.peekDrains("b") {
		t.Error("a peek overlooks the Node that holds the room")
	}
	c.sources.SetControls(state.Controls{Approvals: []state.Approval{{ID: "1", Source: drainRule, Class: state.Evict, Nodes: []string{"a"}, At: c.clock.Now()}}}, nil)
	for range 2 {
		if !c.peekDrains("a") {
			t.Error("the approval does not count for every peek")
		}
	}
}

func TestUnplannedListsWhatABulkChangeHasYetToReach(t *testing.T) {
	c := newTestCluster()
	for _, name := range []string{"planned", "waiting"} {
		c.nodeChanged(nil, testNode(name, name), true)
	}
	c.nodeChanged(nil, testNode("joined", "joined"), false)
	c.Gather(t.Context(), "planned", c.clock.Now())
	if got := c.tracker.unplannedNodes(); len(got) != 1 || got[0] != "waiting" {
		t.Errorf("the unplanned Nodes are %q", got)
	}
}
