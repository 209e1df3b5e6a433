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

// fixture is a cluster, a queue and one rule, stepped by hand.
type fixture struct {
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

func newFixture(nodes int, limit plan.Limit) *fixture {
	f := &fixture{
		store: &memoryStore{}, taint: evict, budget: plan.Budget{Evict: limit}, now: time.Now(),
		nodes: map[string]*corev1.Node{}, wanted: map[string]bool{}, due: map[string]bool{}, heldFor: map[string]string{},
	}
	for i := range nodes {
		name := fmt.Sprintf("n%02d", i)
		f.nodes[name] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("uid-" + name), ResourceVersion: "1"}}
	}
	f.restart()
	return f
}

func (f *fixture) restart() {
	f.Ledger = New(Options{
		Store: f.store, States: &source.NodeStates{}, Clock: clock.RealClock{},
		Replan: func(node string, _ plan.SourceID) { f.due[node] = true }, AllPlanned: func() bool { return true }, Stale: func() bool { return f.stale },
	})
	for _, node := range f.nodes {
		f.States.Add(node.Name)
		f.see(node)
	}
	_ = f.load(context.Background())
}

func (f *fixture) see(node *corev1.Node) {
	f.nodes[node.Name], f.due[node.Name] = node, true
	f.Observe(f.States.Get(node.Name), node, new(plan.ReadRecord(node, "labelsync", "").Record))
}

func (f *fixture) want(wanted bool, names ...string) {
	for _, name := range names {
		f.wanted[name], f.due[name] = wanted, true
	}
}

func (f *fixture) planNode(name string, joining bool) {
	delete(f.due, name)
	node := f.nodes[name]
	findings := source.Findings{Sources: []plan.Source{{ID: ruleID, State: plan.Active}}}
	findings.SetBudget(ruleID, f.budget)
	if f.wanted[name] {
		findings.Sources[0].Wants = []plan.Want{{Entry: plan.Entry{Key: f.taint}}}
	}
	if f.restored {
		findings.RequireApproval(ruleID, "restored")
	}
	subject := source.Subject{Node: node, Now: f.now, Record: plan.ReadRecord(node, "labelsync", "").Record}
	facts := NodeFacts{Joining: joining, Superseded: f.superseded}
	if f.HoldUnapproved(subject, &findings, facts); f.Admit(subject, &findings, facts) {
		return
	}
	delete(f.heldFor, name)
	if wants := findings.Sources[0].Wants; len(wants) > 0 && wants[0].Mode == plan.Held {
		f.heldFor[name] = wants[0].Reason
	}
	in := plan.Input{Instance: "labelsync", Now: f.now, Node: node, Prior: plan.ReadRecord(node, "labelsync", ""), Sources: findings.Sources}
	if !plan.Compute(in).Empty() {
		f.underWay = append(f.underWay, in)
	}
}

func (f *fixture) storeGrants() {
	f.enqueueAllPending()
	f.setStoreFailing(f.save(context.Background()) != nil)
}

func (f *fixture) write(i int) {
	in := f.underWay[i]
	f.underWay = slices.Delete(f.underWay, i, i+1)
	if f.nodes[in.Node.Name].ResourceVersion == in.Node.ResourceVersion {
		node := plan.Compute(in).After(in)
		version, _ := strconv.Atoi(node.ResourceVersion)
		node.ResourceVersion = strconv.Itoa(version + 1)
		f.see(node)
	}
}

// planAll runs the watcher until it has nothing left to do.
func (f *fixture) planAll() {
	for f.storeGrants(); len(f.due) > 0; f.storeGrants() {
		for name := range f.due {
			f.planNode(name, false)
		}
	}
}

func (f *fixture) converge() (tainted []string) {
	for f.planAll(); len(f.underWay) > 0; f.planAll() {
		f.write(0)
	}
	return f.tainted()
}

func (f *fixture) tainted() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(f.nodes)) {
		if _, present := plan.Lookup(f.nodes[name], f.taint); present {
			names = append(names, name)
		}
	}
	return names
}

func requireTainted(t *testing.T, f *fixture, want string) {
	t.Helper()
	if got := strings.Join(f.converge(), " "); got != want {
		t.Fatalf("tainted are %q, want %q", got, want)
	}
}

func TestNoOrderOfEventsExceedsTheBudget(t *testing.T) {
	const allowed = 2
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(5, plan.Limit{Count: allowed})
		anyNode := rapid.SampledFrom(slices.Sorted(maps.Keys(f.nodes)))
		t.Repeat(map[string]func(*rapid.T){
			"want":     func(t *rapid.T) { f.want(rapid.Bool().Draw(t, "wanted"), anyNode.Draw(t, "node")) },
			"want all": func(*rapid.T) { f.want(true, slices.Collect(maps.Keys(f.nodes))...) },
			"plan":     func(t *rapid.T) { f.planNode(anyNode.Draw(t, "node"), false) },
			"plan all": func(*rapid.T) { f.planAll() },
			"store":    func(*rapid.T) { f.storeGrants() },
			"yield":    func(t *rapid.T) { f.Yield(anyNode.Draw(t, "node")) },
			"restart":  func(*rapid.T) { f.restart() },
			"write": func(t *rapid.T) {
				if len(f.underWay) > 0 {
					f.write(rapid.IntRange(0, len(f.underWay)-1).Draw(t, "write"))
				}
			},
			"": func(t *rapid.T) {
				if tainted := f.tainted(); len(tainted) > allowed {
					t.Fatalf("%v are tainted", tainted)
				}
			},
		})
		f.converge()
		f.now = f.now.Add(WriteLifetime)
		wanting := 0
		for name := range f.nodes {
			if f.due[name] = true; f.wanted[name] {
				wanting++
			}
		}
		if tainted := f.converge(); len(tainted) != min(wanting, allowed) {
			t.Fatalf("%d Nodes want the taint and %v have it: room was lost", wanting, tainted)
		}
	})
}

func TestRoomGoesByNameAndThenToTheOldest(t *testing.T) {
	f := newFixture(6, plan.Limit{Count: 2})
	f.want(true, "n05", "n03", "n04")
	requireTainted(t, f, "n03 n04")
	f.want(true, "n00")
	requireTainted(t, f, "n03 n04")
	if holds := f.Holds(); len(holds) != 1 || !slices.Equal(holds[0].Nodes, []string{"n05", "n00"}) || holds[0].Used != 2 {
		t.Fatalf("the holds are %+v", holds)
	}
	f.want(false, "n03")
	requireTainted(t, f, "n04 n05")
}

func TestAPercentageIsOfTheSelectedNodesRoundedUp(t *testing.T) {
	f := newFixture(20, plan.Limit{Count: 10, Percent: true})
	f.budget.Selector = labels.SelectorFromSet(labels.Set{"pool": "a"})
	join := func(names ...string) {
		for _, name := range names {
			node := f.nodes[name].DeepCopy()
			node.Labels = map[string]string{"pool": "a"}
			f.see(node)
		}
	}
	names := slices.Sorted(maps.Keys(f.nodes))
	join(names[:10]...)
	f.want(true, names[:10]...)
	requireTainted(t, f, "n00")
	join(names[10])
	requireTainted(t, f, "n00 n01")
}

func TestJoiningNodesAreAdmittedAndCounted(t *testing.T) {
	f := newFixture(4, plan.Limit{Count: 1})
	f.nodes["n02"].Spec.Taints = []corev1.Taint{{Key: cloudUninitializedTaint, Effect: corev1.TaintEffectNoSchedule}}
	f.want(true, "n00", "n02", "n03")
	f.planNode("n03", true)
	requireTainted(t, f, "n02 n03")
	f.want(false, "n02")
	requireTainted(t, f, "n03")
}

func TestLoweringABudgetTakesBackWhatIsNotWrittenYet(t *testing.T) {
	f := newFixture(4, plan.Limit{Count: 4})
	all := slices.Collect(maps.Keys(f.nodes))
	f.want(true, all...)
	f.planAll()
	// No worker runs, so the next plans replace these events.
	f.underWay, f.budget.Evict.Count = nil, 1
	f.want(true, all...)
	if tainted := f.converge(); len(tainted) != 1 || len(f.heldFor) != 3 {
		t.Errorf("%v are tainted, and held are %v", tainted, f.heldFor)
	}
}

func TestANodeThatCannotBeWrittenYieldsButNotWhileNodesAreUnseen(t *testing.T) {
	f := newFixture(2, plan.Limit{Count: 1})
	f.want(true, "n00", "n01")
	f.planAll()
	f.underWay = nil
	f.Yield("n00")
	for _, step := range []struct {
		stale   bool
		tainted string
	}{{false, ""}, {true, ""}, {false, "n01"}} {
		f.stale, f.now, f.due["n00"] = step.stale, f.now.Add(WriteLifetime), true
		requireTainted(t, f, step.tainted)
	}
}

func TestAnApprovalCountsOnce(t *testing.T) {
	f := newFixture(3, plan.Limit{})
	f.want(true, "n00", "n01", "n02")
	requireTainted(t, f, "")
	f.SetApprovals([]state.Approval{{ID: "a", Source: ruleID, Class: state.Evict, Nodes: []string{"n01", "deleted"}}})
	if f.planAll(); f.Spent("a") {
		t.Error("the approval is spent before its write")
	}
	requireTainted(t, f, "n01")
	f.want(false, "n01")
	requireTainted(t, f, "")
	f.want(true, "n01")
	if requireTainted(t, f, ""); !f.Spent("a") {
		t.Error("the approval is not spent")
	}
}

func TestAnApprovalWaitsForItsSourceToBeRead(t *testing.T) {
	f := newFixture(1, plan.Limit{})
	f.SetApprovals([]state.Approval{{ID: "a", Source: ruleID, Class: state.Evict, Nodes: []string{"n00"}}})
	f.Admit(source.Subject{Node: f.nodes["n00"], Now: f.now}, &source.Findings{GateHolds: []plan.GateHold{{Source: plan.SourceID{Kind: plan.Rule}}}}, NodeFacts{})
	f.want(true, "n00")
	requireTainted(t, f, "n00")
}

func TestNothingIsGrantedThatCannotBeRemembered(t *testing.T) {
	f := newFixture(1, plan.Limit{Count: 1})
	f.store.err = errors.New("the store is full")
	f.want(true, "n00")
	if requireTainted(t, f, ""); !strings.Contains(f.heldFor["n00"], "cannot be recorded") {
		t.Errorf("held for %q", f.heldFor["n00"])
	}
	f.store.err = nil
	requireTainted(t, f, "n00")
}

func TestLostGrantsAreWaitedOut(t *testing.T) {
	f := newFixture(1, plan.Limit{Count: 1})
	f.store.lost = true
	f.restart()
	f.want(true, "n00")
	requireTainted(t, f, "")
	f.lostUntil = time.Now().Add(-time.Second)
	requireTainted(t, f, "n00")
}

func TestOutOfServiceSpendsTheEvictBudgetWhateverItsEffect(t *testing.T) {
	for _, effect := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule} {
		f := newFixture(3, plan.Limit{Count: 1})
		f.taint, f.budget.Fence = plan.TaintKey(corev1.TaintNodeOutOfService, effect), plan.Limit{Unlimited: true}
		f.want(true, "n00", "n01", "n02")
		requireTainted(t, f, "n00")
	}
}

func TestRoomStaysTakenUntilAWithdrawnEventHasBeenReplaced(t *testing.T) {
	f := newFixture(2, plan.Limit{Count: 1})
	f.want(true, "n00", "n01")
	f.planAll()
	f.underWay, f.superseded = nil, true
	f.want(false, "n00")
	for range 3 {
		f.now, f.due["n00"] = f.now.Add(WriteLifetime), true
		requireTainted(t, f, "")
	}
	// A worker may have taken the event just before it was replaced.
	f.superseded, f.now, f.due["n00"] = false, f.now.Add(WriteLifetime-time.Second), true
	requireTainted(t, f, "")
	f.now, f.due["n00"] = f.now.Add(time.Second), true
	requireTainted(t, f, "n01")
}

func TestWhatNeedsAnApprovalWaitsForOneAndThenForItsBudget(t *testing.T) {
	f := newFixture(4, plan.Limit{Count: 2})
	f.want(true, "n00")
	requireTainted(t, f, "n00")

	f.restored = true
	f.want(true, "n00", "n01", "n02", "n03")
	f.planNode("n03", true)
	requireTainted(t, f, "n00")
	holds := f.Holds()
	if len(holds) != 1 || holds[0].Class != state.Restore || holds[0].Count != 3 || !strings.Contains(f.heldFor["n01"], "labelsync approve rule/drain") {
		t.Fatalf("the holds are %+v, for %q", holds, f.heldFor)
	}

	f.SetApprovals([]state.Approval{{ID: "a", Source: ruleID, Class: state.Restore, Nodes: []string{"n01", "n02"}}})
	if tainted := f.converge(); len(tainted) != 2 || tainted[1] == "n03" {
		t.Fatalf("%v are tainted", tainted)
	}
	f.want(false, "n00")
	requireTainted(t, f, "n01 n02")
	if !f.Spent("a") {
		t.Error("the approval is not spent")
	}
}

func TestAnApprovalDoesNotComeBackWithABackupOfTheGrants(t *testing.T) {
	f := newFixture(1, plan.Limit{Count: 1})
	f.restored = true
	f.want(true, "n00")
	f.SetApprovals([]state.Approval{{ID: "a", Source: ruleID, Class: state.Restore, Nodes: []string{"n00"}}})
	f.planNode("n00", false)
	f.storeGrants()
	backup := f.store.grants
	requireTainted(t, f, "n00")
	f.want(false, "n00")
	requireTainted(t, f, "")

	f.store.grants = backup
	f.restart()
	f.want(true, "n00")
	requireTainted(t, f, "")
}
