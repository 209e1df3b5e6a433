package ownpods

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner/budget"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

var (
	robot = plan.SourceID{Kind: plan.Sender, Name: "robot", Claim: "c"}
	evict = []plan.Key{plan.TaintKey("example.com/evict", corev1.TaintEffectNoExecute)}
	drain = []plan.Key{plan.CordonKey(), plan.DrainKey()}
	fence = []plan.Key{plan.CordonKey()}
)

type fixture struct {
	*Guard
	own       []*corev1.Pod
	now       time.Time
	replanned []string
	// heldEarly means that the last plan was held before the budgets.
	heldEarly bool
}

func newFixture(nodes ...string) *fixture {
	f := &fixture{now: time.Now()}
	f.Guard = New(&source.NodeStates{}, func(node string, _ plan.SourceID) { f.replanned = append(f.replanned, node) })
	f.pods = func() []*corev1.Pod { return f.own }
	for _, name := range nodes {
		f.Observe(f.states.Add(name), &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: "1"},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		}, nil)
	}
	return f
}

func (f *fixture) node(name string) *corev1.Node {
	return source.PeekState[node](f.states.Get(name)).Node
}

// run starts a Pod on each Node. Those of NATS have a volume.
func (f *fixture) run(component string, nodes ...string) *fixture {
	for _, name := range nodes {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{ComponentLabel: component}}, Spec: corev1.PodSpec{NodeName: name}}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		if component == "nats" {
			pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}}}
		}
		f.own = append(f.own, pod)
	}
	return f
}

// held plans the Node with those wants, and returns how many of them are held.
func (f *fixture) held(name string, keys []plan.Key) (count int) {
	findings := &source.Findings{Sources: []plan.Source{{ID: robot, State: plan.Active}}}
	for _, key := range keys {
		findings.Sources[0].Wants = append(findings.Sources[0].Wants, plan.Want{Entry: plan.Entry{Key: key}})
	}
	subject := source.Subject{Node: f.node(name), State: f.states.Get(name), Now: f.now}
	f.KeepHolding(subject, findings, budget.NodeFacts{})
	f.heldEarly = slices.ContainsFunc(findings.Sources[0].Wants, func(want plan.Want) bool { return want.Mode == plan.Held })
	f.Admit(subject, findings, budget.NodeFacts{})
	for _, want := range findings.Sources[0].Wants {
		if want.Mode == plan.Held {
			count++
		}
	}
	return count
}

func TestAnEvictionIsHeldOnlyIfLabelsyncHasNowhereToGo(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*fixture)
		keys    []plan.Key
		held    int
	}{
		"another Node can take the Pod":   {func(*fixture) {}, evict, 0},
		"the other is cordoned":           {func(f *fixture) { f.node("b").Spec.Unschedulable = true }, evict, 1},
		"the other is not Ready":          {func(f *fixture) { f.node("b").Status.Conditions = nil }, drain, 2},
		"the other is about to be fenced": {func(f *fixture) { f.held("b", fence) }, evict, 1},
		"the other is not for this Pod":   {func(f *fixture) { f.own[0].Spec.NodeSelector = map[string]string{"pool": "system"} }, evict, 1},
		"a second Pod stays on the other": {func(f *fixture) { f.run("watcher", "b").held("b", fence) }, evict, 0},
		"a cordon beside it goes ahead":   {func(f *fixture) { f.held("b", fence) }, slices.Concat(evict, fence), 1},
		"the Node itself is not Ready":    {func(f *fixture) { f.held("b", fence); f.node("a").Status.Conditions = nil }, evict, 0},
		"the Pod tolerates the taint": {func(f *fixture) {
			f.held("b", fence)
			f.own[0].Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		}, evict, 0},
		"the Pod is bound by its volume":   {func(f *fixture) { f.run("nats", "a") }, drain, 2},
		"the Pod is not needed to undo it": {func(f *fixture) { f.held("b", fence); f.own[0].Labels[ComponentLabel] = "openstack" }, evict, 0},
	} {
		f := newFixture("a", "b").run("watcher", "a")
		if c.prepare(f); f.held("a", c.keys) != c.held {
			t.Errorf("%s: %d entries are held, want %d", name, f.held("a", c.keys), c.held)
		}
	}
}

func TestTheLastNodeIsKeptForAPodThatIsBeingMoved(t *testing.T) {
	f := newFixture("a", "b").run("worker", "a")
	if f.held("a", evict) != 0 || f.held("b", fence) != 1 {
		t.Error("both Nodes were taken")
	}
}

func TestNATSKeepsItsQuorumUntilAnApproval(t *testing.T) {
	f := newFixture("a", "b", "c").run("nats", "a", "b", "c")
	if f.held("a", drain) != 0 || f.held("b", evict) != 1 {
		t.Fatal("want the first of three servers to go, and the second to stay")
	}
	if holds := f.Holds(); len(holds) != 1 || holds[0].Class != state.SelfEviction || !strings.Contains(holds[0].Message, "too few nats Pods") || holds[0].Nodes[0] != "b" {
		t.Errorf("the holds are %+v", holds)
	}
	approval := state.Approval{ID: "1", Source: robot.Owner(), Class: state.Evict, Nodes: []string{"b"}}
	if f.SetApprovals([]state.Approval{approval}); f.held("b", evict) != 1 {
		t.Error("an approval past a budget lets labelsync evict itself")
	}
	approval.ID, approval.Class = "2", state.SelfEviction
	if f.SetApprovals([]state.Approval{approval}); f.held("b", evict) != 0 || f.Spent("2") {
		t.Error("the approval must pass the hold, and last until the write")
	}
	if f.held("b", nil); !f.Spent("2") {
		t.Error("the approval outlasts its use")
	}
}

func TestAWithdrawnEvictionCountsWhileItCanLand(t *testing.T) {
	f := newFixture("a", "b", "c").run("nats", "a", "b", "c")
	f.held("a", evict)
	if f.held("a", nil); f.held("b", evict) != 1 {
		t.Error("a second server goes while a worker may still evict the first")
	}
	f.now, f.replanned = f.now.Add(budget.WriteLifetime), nil
	if f.held("a", nil); !slices.Contains(f.replanned, "b") || f.held("b", evict) != 0 {
		t.Error("the hold does not end by itself")
	}
}

func TestAHeldEvictionTakesItsLabelsAlongAndNoRoomInABudget(t *testing.T) {
	f, keys := newFixture("a").run("nats", "a"), slices.Concat(drain, []plan.Key{plan.LabelKey("patch")})
	if f.held("a", keys) != 3 || f.heldEarly || !slices.Contains(f.replanned, "a") {
		t.Fatal("want all three entries held after the budgets, and another plan")
	}
	if f.held("a", keys) != 3 || !f.heldEarly {
		t.Error("the next plan asks the budgets again")
	}
}

func TestAPodThatRestartsDoesNotLiftTheHold(t *testing.T) {
	f := newFixture("a").run("nats", "a")
	running, known := f.own[0], podSet{}
	notReady, unscheduled := running.DeepCopy(), running.DeepCopy()
	notReady.Status, unscheduled.Status, unscheduled.Spec.NodeName = corev1.PodStatus{}, corev1.PodStatus{}, ""
	var before *corev1.Pod
	for i, after := range []*corev1.Pod{running, notReady, nil, unscheduled, nil} {
		known.set(before, after, f.now)
		if before, f.own = after, known.list(f.now); f.held("a", evict) != 1 {
			t.Errorf("the hold is lifted at step %d", i)
		}
	}
	if f.own = known.list(f.now.Add(2 * rememberBound)); f.held("a", evict) != 0 {
		t.Error("a Pod that is gone for good is still guarded")
	}
}
