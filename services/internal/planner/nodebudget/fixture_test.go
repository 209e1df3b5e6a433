package nodebudget

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner/budget"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

const instance = "test"

var (
	ruleA  = plan.SourceID{Kind: plan.Rule, Name: "a"}
	ruleB  = plan.SourceID{Kind: plan.Rule, Name: "b"}
	sender = plan.SourceID{Kind: plan.Sender, Name: "s", Claim: "c"}

	cordon = plan.Entry{Key: plan.CordonKey()}
	drain  = plan.Entry{Key: plan.DrainKey()}
	evict  = plan.Entry{Key: plan.TaintKey("example.com/evict", corev1.TaintEffectNoExecute)}
	taint  = plan.Entry{Key: plan.TaintKey("example.com/pool", corev1.TaintEffectNoSchedule)}
)

func label(key, value string) plan.Entry { return plan.Entry{Key: plan.LabelKey(key), Value: value} }

// failer is a *testing.T or a *rapid.T.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// fixture is a cluster, its sources, a queue and a watcher, stepped by hand. The clock starts on a Monday at midnight.
type fixture struct {
	*Ledger
	t       failer
	clock   *clocktesting.FakeClock
	catalog *Catalog
	objects map[string]*object
	saver   *saver
	own     *budget.Ledger

	cluster    map[string]*corev1.Node
	wants      map[plan.SourceID]map[string][]plan.Entry
	ownBudgets map[plan.SourceID]plan.Budget
	gates      []plan.Gate
	given      []state.Approval

	due, joining sets.Set[string]
	notes        map[string][]plan.Note
	rechecks     map[string]time.Time
	// underWay are the writes that a worker may still make, withdrawn ones too.
	underWay      []plan.Input
	writes, plans int
	// stalled means that no worker runs, and arriving that the sources have more to announce.
	stalled, arriving bool

	stored   state.Places
	storeErr error
	limit    int
}

// newFixture has the Ready Nodes n0, n1 and so on in the pool "batch", in the zones z0 and z1 by turns.
func newFixture(t failer, nodes int, budgets ...string) *fixture {
	f := &fixture{
		t: t, clock: clocktesting.NewFakeClock(time.Date(2030, 1, 7, 0, 0, 0, 0, time.UTC)), objects: map[string]*object{}, limit: 1000,
		cluster: map[string]*corev1.Node{}, wants: map[plan.SourceID]map[string][]plan.Entry{}, ownBudgets: map[plan.SourceID]plan.Budget{},
		due: sets.New[string](), joining: sets.New[string](), notes: map[string][]plan.Note{}, rechecks: map[string]time.Time{},
	}
	for i := range nodes {
		node := newNode(fmt.Sprint("n", i), fmt.Sprint("z", i%2))
		f.cluster[node.Name] = node
	}
	f.catalog = newCatalog(CatalogOptions{OnChange: func() { f.due.Insert(f.names()...) }})
	for i, text := range budgets {
		f.apply(fmt.Sprint("b", i), text)
	}
	f.restart()
	return f
}

func newNode(name, zone string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("uid-" + name), ResourceVersion: "1", Labels: map[string]string{"pool": "batch", "zone": zone}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
}

func (f *fixture) names() []string { return slices.Sorted(maps.Keys(f.cluster)) }

// apply takes the fields of a spec in YAML's flow style. The budget selects the pool "batch".
func (f *fixture) apply(name, text string) {
	raw := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{kind: NodeBudget, metadata: {name: %s}, spec: {nodeSelector: {matchLabels: {pool: batch}}, %s}}", name, text), raw); err != nil {
		f.t.Fatalf("%v", err)
	}
	f.objects[name] = trim(raw)
	f.catalog.update(maps.Clone(f.objects), nil)
}

func (f *fixture) Load(context.Context) (state.Places, error) { return f.stored, f.storeErr }
func (f *fixture) Limit() int                                 { return f.limit }
func (f *fixture) Save(_ context.Context, places state.Places) error {
	if f.storeErr == nil {
		f.stored = places
	}
	return f.storeErr
}

func (f *fixture) Announced(plan.SourceID, time.Time) bool { return !f.arriving }
func (f *fixture) Requested(plan.SourceID) uint64          { return 0 }
func (f *fixture) Planned(plan.SourceID, uint64) bool      { return f.due.Len() == 0 }

func (f *fixture) restart() {
	states, fresh := &source.NodeStates{}, func() bool { return false }
	f.own = budget.New(budget.Options{States: states, Clock: f.clock, Stale: fresh, Replan: func(node string, _ plan.SourceID) { f.due.Insert(node) }})
	f.Ledger = New(Options{
		Budgets: f.catalog.Entries, Store: f, States: states, Clock: f.clock, Progress: f, Stale: fresh, OwnUse: f.own.Use,
		Replan: func(node string, _ plan.SourceID, _ source.Urgency) { f.due.Insert(node) },
	})
	f.saver = &saver{Ledger: f.Ledger}
	for _, node := range f.cluster {
		f.see(node, false)
	}
	f.SetApprovals(f.given)
}

func (f *fixture) see(node *corev1.Node, ownWrite bool) {
	nodeState := f.States.Get(node.Name)
	if nodeState == nil {
		nodeState = f.States.Add(node.Name)
	}
	f.cluster[node.Name] = node
	f.due.Insert(node.Name)
	record := plan.ReadRecord(node, instance, "").Record
	f.own.Observe(nodeState, node, &record)
	f.Observe(nodeState, node, &record, ownWrite)
}

func nextVersion(node *corev1.Node) *corev1.Node {
	node = node.DeepCopy()
	version, _ := strconv.Atoi(node.ResourceVersion)
	node.ResourceVersion = strconv.Itoa(version + 1)
	return node
}

func (f *fixture) edit(name string, change func(*corev1.Node)) {
	node := nextVersion(f.cluster[name])
	change(node)
	f.see(node, false)
}

func (f *fixture) setReady(name string, status corev1.ConditionStatus) {
	f.edit(name, func(node *corev1.Node) { node.Status.Conditions[0].Status = status })
}

func (f *fixture) remove(name string) {
	f.own.Forget(f.States.Get(name))
	f.Forget(f.States.Get(name))
	f.States.Delete(name)
	delete(f.cluster, name)
}

// want replaces what the source wants on the Nodes, which are separated by spaces. "*" is all.
func (f *fixture) want(id plan.SourceID, names string, entries ...plan.Entry) *fixture {
	if f.wants[id] == nil {
		f.wants[id] = map[string][]plan.Entry{}
	}
	list := strings.Fields(names)
	if names == "*" {
		list = f.names()
	}
	for _, name := range list {
		f.wants[id][name] = entries
		f.due.Insert(name)
	}
	return f
}

func (f *fixture) approve(id plan.SourceID, class state.Class) state.Approval {
	approval := state.Approval{ID: fmt.Sprint(len(f.given)), Source: id.Owner(), Class: class}
	for _, hold := range f.Report().Holds {
		approval.Nodes, approval.Changes = append(approval.Nodes, hold.Nodes...), hold.Changes
	}
	f.given = append(f.given, approval)
	f.SetApprovals(f.given)
	f.own.SetApprovals(f.given)
	return approval
}

func (f *fixture) input(name string, findings *source.Findings) plan.Input {
	node := f.cluster[name]
	return plan.Input{Instance: instance, Now: f.clock.Now(), Node: node, Prior: plan.ReadRecord(node, instance, ""), Sources: findings.Sources, Gates: f.gates}
}

func (f *fixture) findings(name string) *source.Findings {
	findings := &source.Findings{}
	for _, id := range []plan.SourceID{ruleA, ruleB, sender} {
		s := plan.Source{ID: id, State: plan.Active}
		for _, entry := range f.wants[id][name] {
			s.Wants = append(s.Wants, plan.Want{Entry: entry})
		}
		findings.Sources = append(findings.Sources, s)
		own, limited := f.ownBudgets[id]
		if !limited {
			own = plan.Budget{Evict: plan.Limit{Unlimited: true}, Fence: plan.Limit{Unlimited: true}}
		}
		findings.SetBudget(id, own)
	}
	return findings
}

func (f *fixture) planNode(name string) {
	if f.due.Delete(name); f.cluster[name] == nil {
		return
	}
	f.plans++
	findings, facts := f.findings(name), budget.NodeFacts{Joining: f.joining.Has(name)}
	f.joining.Delete(name)
	undecided := f.Admit(Subject{Input: func() plan.Input { return f.input(name, findings) }, NodeFacts: facts}, findings, func() {
		f.own.Admit(source.Subject{Node: f.cluster[name], Now: f.clock.Now()}, findings, facts)
	})
	f.rechecks[name] = plan.Earliest(slices.Collect(maps.Values(findings.Rechecks))...)
	if undecided {
		return
	}
	in := f.input(name, findings)
	result := plan.Compute(in)
	if f.notes[name] = result.Notes; !result.Empty() {
		f.underWay = append(f.underWay, in)
	}
}

// write lands only on the version that it was planned for.
func (f *fixture) write(in plan.Input) (landed bool) {
	if node := f.cluster[in.Node.Name]; node == nil || node.ResourceVersion != in.Node.ResourceVersion || f.clock.Since(in.Now) >= writeLifetime && f.withdrawn(in) {
		return false
	}
	f.writes++
	f.see(nextVersion(plan.Compute(in).After(in)), true)
	return true
}

// withdrawn reports whether the Node has been planned since, which replaces its queued event.
func (f *fixture) withdrawn(in plan.Input) bool {
	return !slices.ContainsFunc(f.node(in.Node.Name).requests, func(r *request) bool { return r.admitted })
}

// tick is one turn of Run.
func (f *fixture) tick() {
	f.clock.Step(roundDelay)
	for name, at := range f.rechecks {
		if !at.IsZero() && !at.After(f.clock.Now()) {
			f.due.Insert(name)
		}
	}
	f.step(f.clock.Now())
	f.saver.sync(context.Background())
}

// run goes on until nothing is left to do at this time.
func (f *fixture) run() *fixture {
	f.t.Helper()
	for turn, idle := 0, 0; idle < 4; turn++ {
		if turn > 200 {
			f.t.Fatalf("it never comes to rest")
		}
		if idle++; f.due.Len() > 0 {
			idle = 0
		}
		for _, name := range sets.List(f.due) {
			f.planNode(name)
		}
		f.tick()
		for !f.stalled && len(f.underWay) > 0 {
			last := len(f.underWay) - 1
			f.write(f.underWay[last])
			f.underWay = f.underWay[:last]
		}
	}
	return f
}

func (f *fixture) after(d time.Duration) *fixture {
	f.clock.Step(d)
	return f
}

// has runs, and then requires that exactly those Nodes have the entry.
func (f *fixture) has(entry plan.Entry, want string) *fixture {
	f.t.Helper()
	f.run()
	got := slices.DeleteFunc(f.names(), func(name string) bool {
		value, present := plan.Lookup(f.cluster[name], entry.Key)
		return !present || value != entry.Value
	})
	if want == "*" {
		want = strings.Join(f.names(), " ")
	}
	if strings.Join(got, " ") != want {
		f.t.Fatalf("%s=%s is on %q, want %q; the holds are %+v", entry.Key, entry.Value, got, want, f.Report().Holds)
	}
	return f
}

func (f *fixture) reports(name string, reason plan.Reason, text string) {
	f.t.Helper()
	if !slices.ContainsFunc(f.notes[name], func(n plan.Note) bool { return n.Reason == reason && strings.Contains(n.Message, text) }) {
		f.t.Fatalf("%s has the notes %+v, want %s with %q", name, f.notes[name], reason, text)
	}
}
