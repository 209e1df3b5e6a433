package budget

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"pgregory.net/rapid"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

var (
	ruleID = plan.SourceID{Kind: plan.Rule, Name: "drain"}
	evict  = plan.TaintKey("example.com/drain", corev1.TaintEffectNoExecute)
)

type memoryStore struct {
	grants []Grant
	lost   bool
	err    error
}

func (s *memoryStore) Load(context.Context) ([]Grant, bool, error) { return s.grants, s.lost, nil }
func (s *memoryStore) Epoch() uint64                               { return 0 }
func (s *memoryStore) Save(_ context.Context, grants []Grant) error {
	if s.err == nil {
		s.grants = grants
	}
	return s.err
}

// world is a cluster, a queue and one rule, stepped by hand.
type world struct {
	*Ledger
	store                *memoryStore
	budget               plan.Budget
	now                  time.Time
	stale                bool
	superseded, restored bool
	taint                plan.Key
	nodes                map[string]*corev1.Node
	wanted               map[string]bool
	due                  map[string]bool
	heldFor              map[string]string
	// underWay are the writes that a worker may still make, withdrawn ones too.
	underWay []plan.Input
}

func newWorld(nodes int, limit plan.Limit) *world {
	w := &world{
		store: &memoryStore{}, taint: evict, budget: plan.Budget{Evict: limit}, now: time.Now(),
		nodes: map[string]*corev1.Node{}, wanted: map[string]bool{}, due: map[string]bool{}, heldFor: map[string]string{},
	}
	for i := range nodes {
		name := fmt.Sprintf("n%02d", i)
		w.nodes[name] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("uid-" + name), ResourceVersion: "1"}}
	}
	w.restart()
	return w
}

func (w *world) restart() {
	w.Ledger = New(Options{
		Store: w.store, States: &source.NodeStates{}, Clock: clock.RealClock{},
		Replan: func(node string, _ plan.SourceID) { w.due[node] = true }, AllPlanned: func() bool { return true }, Stale: func() bool { return w.stale },
	})
	for _, node := range w.nodes {
		w.States.Add(node.Name)
		w.see(node)
	}
	_ = w.load(context.Background())
}

func (w *world) see(node *corev1.Node) {
	w.nodes[node.Name], w.due[node.Name] = node, true
	w.Observe(w.States.Get(node.Name), node, new(plan.ReadRecord(node, "labelsync", "").Record))
}

func (w *world) want(wanted bool, names ...string) {
	for _, name := range names {
		w.wanted[name], w.due[name] = wanted, true
	}
}

func (w *world) planNode(name string, joining bool) {
	delete(w.due, name)
	node := w.nodes[name]
	findings := source.Findings{Sources: []plan.Source{{ID: ruleID, State: plan.Active}}}
	findings.SetBudget(ruleID, w.budget)
	if w.wanted[name] {
		findings.Sources[0].Wants = []plan.Want{{Entry: plan.Entry{Key: w.taint}}}
	}
	if w.restored {
		findings.RequireApproval(ruleID, "restored")
	}
	if w.Admit(source.Subject{Node: node, Now: w.now, Record: plan.ReadRecord(node, "labelsync", "").Record}, &findings, NodeFacts{Joining: joining, Superseded: w.superseded}) {
		return
	}
	delete(w.heldFor, name)
	if wants := findings.Sources[0].Wants; len(wants) > 0 && wants[0].Mode == plan.Held {
		w.heldFor[name] = wants[0].Reason
	}
	in := plan.Input{Instance: "labelsync", Now: w.now, Node: node, Prior: plan.ReadRecord(node, "labelsync", ""), Sources: findings.Sources}
	if !plan.Compute(in).Empty() {
		w.underWay = append(w.underWay, in)
	}
}

func (w *world) storeGrants() {
	w.lineUpAll()
	w.setTrouble(w.save(context.Background()) != nil)
}

func (w *world) write(i int) {
	in := w.underWay[i]
	w.underWay = slices.Delete(w.underWay, i, i+1)
	if w.nodes[in.Node.Name].ResourceVersion == in.Node.ResourceVersion {
		node := plan.Compute(in).After(in)
		version, _ := strconv.Atoi(node.ResourceVersion)
		node.ResourceVersion = strconv.Itoa(version + 1)
		w.see(node)
	}
}

// planAll runs the watcher until it has nothing left to do.
func (w *world) planAll() {
	for w.storeGrants(); len(w.due) > 0; w.storeGrants() {
		for name := range w.due {
			w.planNode(name, false)
		}
	}
}

func (w *world) converge() (tainted []string) {
	for w.planAll(); len(w.underWay) > 0; w.planAll() {
		w.write(0)
	}
	return w.tainted()
}

func (w *world) tainted() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(w.nodes)) {
		if _, present := plan.Lookup(w.nodes[name], w.taint); present {
			names = append(names, name)
		}
	}
	return names
}

func requireTainted(t *testing.T, w *world, want string) {
	t.Helper()
	if got := strings.Join(w.converge(), " "); got != want {
		t.Fatalf("tainted are %q, want %q", got, want)
	}
}

func TestNoOrderOfEventsExceedsTheBudget(t *testing.T) {
	const allowed = 2
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(5, plan.Limit{Count: allowed})
		anyNode := rapid.SampledFrom(slices.Sorted(maps.Keys(w.nodes)))
		t.Repeat(map[string]func(*rapid.T){
			"want":     func(t *rapid.T) { w.want(rapid.Bool().Draw(t, "wanted"), anyNode.Draw(t, "node")) },
			"want all": func(*rapid.T) { w.want(true, slices.Collect(maps.Keys(w.nodes))...) },
			"plan":     func(t *rapid.T) { w.planNode(anyNode.Draw(t, "node"), false) },
			"plan all": func(*rapid.T) { w.planAll() },
			"store":    func(*rapid.T) { w.storeGrants() },
			"yield":    func(t *rapid.T) { w.Yield(anyNode.Draw(t, "node")) },
			"restart":  func(*rapid.T) { w.restart() },
			"write": func(t *rapid.T) {
				if len(w.underWay) > 0 {
					w.write(rapid.IntRange(0, len(w.underWay)-1).Draw(t, "write"))
				}
			},
			"": func(t *rapid.T) {
				if tainted := w.tainted(); len(tainted) > allowed {
					t.Fatalf("%v are tainted", tainted)
				}
			},
		})
		w.converge()
		w.now = w.now.Add(writeLifetime)
		wanting := 0
		for name := range w.nodes {
			if w.due[name] = true; w.wanted[name] {
				wanting++
			}
		}
		if tainted := w.converge(); len(tainted) != min(wanting, allowed) {
			t.Fatalf("%d Nodes want the taint and %v have it: room was lost", wanting, tainted)
		}
	})
}

func TestRoomGoesByNameAndThenToTheOldest(t *testing.T) {
	w := newWorld(6, plan.Limit{Count: 2})
	w.want(true, "n05", "n03", "n04")
	requireTainted(t, w, "n03 n04")
	w.want(true, "n00")
	requireTainted(t, w, "n03 n04")
	if holds := w.Holds(); len(holds) != 1 || !slices.Equal(holds[0].Nodes, []string{"n05", "n00"}) || holds[0].Used != 2 {
		t.Fatalf("the holds are %+v", holds)
	}
	w.want(false, "n03")
	requireTainted(t, w, "n04 n05")
}

func TestAPercentageIsOfTheSelectedNodesRoundedUp(t *testing.T) {
	w := newWorld(20, plan.Limit{Count: 10, Percent: true})
	w.budget.Selector = labels.SelectorFromSet(labels.Set{"pool": "a"})
	join := func(names ...string) {
		for _, name := range names {
			node := w.nodes[name].DeepCopy()
			node.Labels = map[string]string{"pool": "a"}
			w.see(node)
		}
	}
	names := slices.Sorted(maps.Keys(w.nodes))
	join(names[:10]...)
	w.want(true, names[:10]...)
	requireTainted(t, w, "n00")
	join(names[10])
	requireTainted(t, w, "n00 n01")
}

func TestJoiningNodesAreAdmittedAndCounted(t *testing.T) {
	w := newWorld(4, plan.Limit{Count: 1})
	w.nodes["n02"].Spec.Taints = []corev1.Taint{{Key: cloudUninitializedTaint, Effect: corev1.TaintEffectNoSchedule}}
	w.want(true, "n00", "n02", "n03")
	w.planNode("n03", true)
	requireTainted(t, w, "n02 n03")
	w.want(false, "n02")
	requireTainted(t, w, "n03")
}

func TestLoweringABudgetTakesBackWhatIsNotWrittenYet(t *testing.T) {
	w := newWorld(4, plan.Limit{Count: 4})
	all := slices.Collect(maps.Keys(w.nodes))
	w.want(true, all...)
	w.planAll()
	// No worker runs, so the next plans replace these events.
	w.underWay, w.budget.Evict.Count = nil, 1
	w.want(true, all...)
	if tainted := w.converge(); len(tainted) != 1 || len(w.heldFor) != 3 {
		t.Errorf("%v are tainted, and held are %v", tainted, w.heldFor)
	}
}

func TestANodeThatCannotBeWrittenYieldsButNotWhileNodesAreUnseen(t *testing.T) {
	w := newWorld(2, plan.Limit{Count: 1})
	w.want(true, "n00", "n01")
	w.planAll()
	w.underWay = nil
	w.Yield("n00")
	for _, step := range []struct {
		stale   bool
		tainted string
	}{{false, ""}, {true, ""}, {false, "n01"}} {
		w.stale, w.now, w.due["n00"] = step.stale, w.now.Add(writeLifetime), true
		requireTainted(t, w, step.tainted)
	}
}

func TestAnApprovalCountsOnce(t *testing.T) {
	w := newWorld(3, plan.Limit{})
	w.want(true, "n00", "n01", "n02")
	requireTainted(t, w, "")
	w.SetApprovals([]state.Approval{{ID: "a", Source: ruleID, Class: state.Evict, Nodes: []string{"n01", "deleted"}}})
	if w.planAll(); w.Spent("a") {
		t.Error("the approval is spent before its write")
	}
	requireTainted(t, w, "n01")
	w.want(false, "n01")
	requireTainted(t, w, "")
	w.want(true, "n01")
	if requireTainted(t, w, ""); !w.Spent("a") {
		t.Error("the approval is not spent")
	}
}

func TestAnApprovalWaitsForItsSourceToBeRead(t *testing.T) {
	w := newWorld(1, plan.Limit{})
	w.SetApprovals([]state.Approval{{ID: "a", Source: ruleID, Class: state.Evict, Nodes: []string{"n00"}}})
	w.Admit(source.Subject{Node: w.nodes["n00"], Now: w.now}, &source.Findings{GateHolds: []plan.GateHold{{Source: plan.SourceID{Kind: plan.Rule}}}}, NodeFacts{})
	w.want(true, "n00")
	requireTainted(t, w, "n00")
}

func TestNothingIsGrantedThatCannotBeRemembered(t *testing.T) {
	w := newWorld(1, plan.Limit{Count: 1})
	w.store.err = errors.New("the store is full")
	w.want(true, "n00")
	if requireTainted(t, w, ""); !strings.Contains(w.heldFor["n00"], "cannot be recorded") {
		t.Errorf("held for %q", w.heldFor["n00"])
	}
	w.store.err = nil
	requireTainted(t, w, "n00")
}

func TestLostGrantsAreWaitedOut(t *testing.T) {
	w := newWorld(1, plan.Limit{Count: 1})
	w.store.lost = true
	w.restart()
	w.want(true, "n00")
	requireTainted(t, w, "")
	w.quietUntil = time.Now().Add(-time.Second)
	requireTainted(t, w, "n00")
}

func TestOutOfServiceSpendsTheEvictBudgetWhateverItsEffect(t *testing.T) {
	for _, effect := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule} {
		w := newWorld(3, plan.Limit{Count: 1})
		w.taint, w.budget.Fence = plan.TaintKey(corev1.TaintNodeOutOfService, effect), plan.Limit{Unlimited: true}
		w.want(true, "n00", "n01", "n02")
		requireTainted(t, w, "n00")
	}
}

func TestRoomStaysTakenUntilAWithdrawnEventHasBeenReplaced(t *testing.T) {
	w := newWorld(2, plan.Limit{Count: 1})
	w.want(true, "n00", "n01")
	w.planAll()
	w.underWay, w.superseded = nil, true
	w.want(false, "n00")
	for range 3 {
		w.now, w.due["n00"] = w.now.Add(writeLifetime), true
		requireTainted(t, w, "")
	}
	// A worker may have taken the event just before it was replaced.
	w.superseded, w.now, w.due["n00"] = false, w.now.Add(writeLifetime-time.Second), true
	requireTainted(t, w, "")
	w.now, w.due["n00"] = w.now.Add(time.Second), true
	requireTainted(t, w, "n01")
}

func TestWhatNeedsAnApprovalWaitsForOneAndThenForItsBudget(t *testing.T) {
	w := newWorld(4, plan.Limit{Count: 2})
	w.want(true, "n00")
	requireTainted(t, w, "n00")

	w.restored = true
	w.want(true, "n00", "n01", "n02", "n03")
	w.planNode("n03", true)
	requireTainted(t, w, "n00")
	holds := w.Holds()
	if len(holds) != 1 || holds[0].Class != state.Restore || holds[0].Count != 3 || !strings.Contains(w.heldFor["n01"], "labelsync approve rule/drain") {
		t.Fatalf("the holds are %+v, for %q", holds, w.heldFor)
	}

	w.SetApprovals([]state.Approval{{ID: "a", Source: ruleID, Class: state.Restore, Nodes: []string{"n01", "n02"}}})
	if tainted := w.converge(); len(tainted) != 2 || tainted[1] == "n03" {
		t.Fatalf("%v are tainted", tainted)
	}
	w.want(false, "n00")
	requireTainted(t, w, "n01 n02")
	if !w.Spent("a") {
		t.Error("the approval is not spent")
	}
}
