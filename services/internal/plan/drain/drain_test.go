package drain

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/plan"
)

var started = time.Date(2030, 1, 1, 0, 0, 0, 500e6, time.UTC)

func running(t *testing.T, name string, stated api.Drain) plan.RunningDrain {
	t.Helper()
	terms, err := plan.ParseDrain(stated)
	if err != nil {
		t.Fatal(err)
	}
	return plan.RunningDrain{Source: plan.SourceID{Kind: plan.Rule, Name: name}, Terms: terms, Started: started}
}

type change func(*corev1.Pod)

func newPod(name string, changes ...change) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name), Labels: map[string]string{}}}
	for _, c := range append([]change{ownedBy("ReplicaSet"), created(-time.Hour)}, changes...) {
		c(pod)
	}
	return Trim(pod)
}

func ownedBy(kind string) change {
	return func(p *corev1.Pod) { p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}} }
}

func created(after time.Duration) change {
	return func(p *corev1.Pod) { p.CreationTimestamp.Time = started.Add(after).Truncate(time.Second) }
}

func deleted(after time.Duration) change {
	return func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{Time: started.Add(after)} }
}

func label(key, value string) change { return func(p *corev1.Pod) { p.Labels[key] = value } }

func annotation(key, value string) change {
	return func(p *corev1.Pod) { p.Annotations = map[string]string{key: value} }
}

func phase(phase corev1.PodPhase) change { return func(p *corev1.Pod) { p.Status.Phase = phase } }

func bare(p *corev1.Pod) { p.OwnerReferences[0].Controller = nil }

func tolerant(p *corev1.Pod) {
	p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

var own = label("app.kubernetes.io/name", "labelsync")

func TestWhatADrainDoesWithAPod(t *testing.T) {
	const stays State = ""
	d := running(t, "a", api.Drain{Skip: "skip", Await: "await", ForceAfter: "2h"})
	for name, c := range map[string]struct {
		changes                []change
		refused, dead, arrived bool
		state                  State
		// before and after are the actions on either side of forceAfter.
		before, after Action
	}{
		"ordinary":                      {state: Evictable, before: Evict, after: Evict},
		"refused":                       {refused: true, state: Blocked, before: Evict, after: Delete},
		"of a DaemonSet":                {changes: []change{ownedBy("DaemonSet")}, refused: true},
		"mirror":                        {changes: []change{bare, annotation(corev1.MirrorPodAnnotationKey, "")}},
		"succeeded":                     {changes: []change{bare, phase(corev1.PodSucceeded)}},
		"failed":                        {changes: []change{phase(corev1.PodFailed)}},
		"finished and deleted long ago": {changes: []change{phase(corev1.PodFailed), deleted(-time.Hour)}},
		"finished by its eviction":      {changes: []change{phase(corev1.PodFailed), deleted(0)}, state: Terminating},
		"skipped":                       {changes: []change{label("skip", "")}, refused: true},
		"skipped and awaited":           {changes: []change{label("skip", ""), label("await", ""), bare}},
		"skipped by its label":          {changes: []change{label(drainLabel, "skip"), bare}},
		"awaited":                       {changes: []change{label("await", "")}, state: Awaited, after: Delete},
		"with no controller":            {changes: []change{bare}, state: Awaited, after: Delete},
		"not to be disrupted":           {changes: []change{annotation(doNotDisruptAnnotation, "true")}, state: Awaited, after: Delete},
		"to be disrupted":               {changes: []change{annotation(doNotDisruptAnnotation, "false")}, state: Evictable, before: Evict, after: Evict},
		"to complete":                   {changes: []change{label(drainLabel, "wait-completed")}, state: Awaited, after: Delete},
		"terminating":                   {changes: []change{bare, deleted(0)}, refused: true, state: Terminating},
		"terminating on a dead Node":    {changes: []change{deleted(0)}, dead: true, state: Stuck},
		"running on a dead Node":        {dead: true, state: Evictable, before: Evict, after: Evict},
		"tolerant":                      {changes: []change{tolerant}, state: Evictable, before: Evict, after: Evict},
		"tolerant and new":              {changes: []change{tolerant, bare, created(time.Second)}, state: Returned},
		"tolerant, just before":         {changes: []change{tolerant, created(0)}, state: Evictable, before: Evict, after: Evict},
		"tolerant, just after":          {changes: []change{tolerant, created(0)}, arrived: true, state: Returned},
		"new":                           {changes: []change{created(time.Minute)}, state: Evictable, before: Evict, after: Evict},
		"brand new":                     {changes: []change{created(2*time.Hour - 2*time.Second)}, state: Evictable},
		"labelsync's, and the last":     {changes: []change{own}, state: Evictable, before: Evict, after: Evict},
	} {
		node := Node{Ready: !c.dead, Pods: []*corev1.Pod{newPod("p", c.changes...)}, Arrived: map[types.UID]bool{"p": c.arrived}}
		if c.refused {
			node.Refusals = map[types.UID]string{"p": "no"}
		}
		for age, action := range map[time.Duration]Action{2*time.Hour - 1: c.before, 2 * time.Hour: c.after} {
			progress := Evaluate(d, node, started.Add(age))
			got := append(slices.Concat(progress.Left, progress.Returned), Pod{})[0]
			if got.State != c.state || got.Action != action || (len(progress.Left) == 0) != (c.state == stays || c.state == Returned) {
				t.Errorf("%s, after %s: it is %q with the action %d and %d Pods left, want %q and %d", name, age, got.State, got.Action, len(progress.Left), c.state, action)
			}
		}
	}
}

func TestNothingIsForcedUnlessAsked(t *testing.T) {
	node := Node{Pods: []*corev1.Pod{newPod("a", bare), newPod("b")}, Refusals: map[types.UID]string{"b": "no"}}
	progress := Evaluate(running(t, "a", api.Drain{}), node, started.AddDate(1, 0, 0))
	if progress.Left[0].Action != Evict || progress.Left[1].Action != None {
		t.Errorf("got %+v", progress.Left)
	}
}

func TestOwnPodsGoWhenTheOthersAreGone(t *testing.T) {
	node := Node{Ready: true, Pods: []*corev1.Pod{newPod("a", own), newPod("b", deleted(0))}}
	progress := Evaluate(running(t, "a", api.Drain{}), node, started)
	if want := "2 Pods are left: ns/b (terminating), ns/a (labelsync's own Pods go last)"; progress.String() != want || progress.Left[1].Action != None {
		t.Errorf("got %q and %+v", progress, progress.Left)
	}
}

// tracked plays the watcher.
type tracked struct {
	*testing.T
	Tracker
	drains  []plan.RunningDrain
	pods    []*corev1.Pod
	unknown error
	now     time.Time
	last    Decision
}

func track(t *testing.T, stated api.Drain, pods ...*corev1.Pod) *tracked {
	return &tracked{T: t, drains: []plan.RunningDrain{running(t, "a", stated)}, pods: pods, now: started}
}

// after requires these orders, each as POD:ACTION:SOURCE, and begins them.
func (n *tracked) after(d time.Duration, want ...string) {
	n.Helper()
	n.now = n.now.Add(d)
	n.last = n.Decide(n.drains, Node{Ready: true, Pods: n.pods}, n.unknown, n.now)
	var got []string
	for _, order := range n.last.Orders {
		got = append(got, fmt.Sprintf("%s:%s:%s", order.Pod.Name, []string{"none", "evict", "delete"}[order.Action], order.Drain.Source.Name))
		n.Begin(order.Pod.UID)
	}
	if !slices.Equal(got, want) {
		n.Fatalf("the orders are %q, want %q", got, want)
	}
}

func (n *tracked) notes(reason plan.Reason, text string) bool {
	return slices.ContainsFunc(n.last.Notes, func(note plan.Note) bool { return note.Reason == reason && strings.Contains(note.Message, text) })
}

func TestAPodGoesIfAnyDrainWouldEvictIt(t *testing.T) {
	n := track(t, api.Drain{Skip: "x", Await: "y"}, newPod("x", label("x", "")), newPod("y", label("y", "")))
	n.after(0)
	n.drains = append(n.drains, running(t, "b", api.Drain{}))
	n.after(0, "x:evict:b", "y:evict:b")
	n.pods = n.pods[:1]
	if n.after(0); !n.last.Progress[n.drains[0].Source].Empty || n.last.Progress[n.drains[1].Source].Empty {
		t.Errorf("the progress is %+v", n.last.Progress)
	}
}

func TestOnlyARefusalLeadsToForce(t *testing.T) {
	n := track(t, api.Drain{ForceAfter: "1s"}, newPod("p"))
	for range reportFailures {
		if n.after(time.Minute, "p:evict:a"); n.notes(plan.ReasonDrainBlocked, "") {
			t.Fatal("a failure was reported early")
		}
		n.End("p", Failed, "forbidden", n.now)
	}
	if n.after(0); !n.notes(plan.ReasonDrainBlocked, "forbidden") || !n.last.Recheck.Equal(n.now.Add(2*time.Second)) {
		t.Fatalf("got %+v", n.last)
	}
	n.after(2*time.Second, "p:evict:a")
	n.End("p", Refused, "a budget", n.now)
	if n.after(maxBlockedRetry, "p:delete:a"); n.notes(plan.ReasonDrainBlocked, "") || !n.notes(plan.ReasonDrainWaiting, "Pod ns/p: a budget") {
		t.Fatalf("got %+v", n.last)
	}
	n.after(time.Minute)
	n.End("p", Accepted, "", n.now)
	n.after(maxFailedRetry - 1)
	n.after(1, "p:evict:a")
}

func TestAPostponedEvictionIsSoonTriedAgainAndReportedInTheEnd(t *testing.T) {
	n := track(t, api.Drain{}, newPod("p"))
	for range reportPostponed {
		if n.after(firstRetry, "p:evict:a"); n.notes(plan.ReasonDrainBlocked, "") {
			t.Fatal("it was reported early")
		}
		n.End("p", Postponed, "", n.now)
	}
	if n.after(0); !n.notes(plan.ReasonDrainBlocked, "keeps differing") {
		t.Errorf("the notes are %v", n.last.Notes)
	}
}

func TestUnknownPodsNeitherGoNorFinishADrain(t *testing.T) {
	for _, pods := range [][]*corev1.Pod{nil, {newPod("p")}} {
		n := track(t, api.Drain{}, pods...)
		n.unknown = errors.New("forbidden")
		if n.after(0); n.last.Progress[n.drains[0].Source].Empty || !n.notes(plan.ReasonDrainBlocked, "forbidden") {
			t.Errorf("got %+v", n.last)
		}
	}
}

func TestAPodThatKeepsComingBackIsNoProgress(t *testing.T) {
	n := track(t, api.Drain{}, newPod("stuck", deleted(0)), newPod("first"))
	n.after(0, "first:evict:a")
	n.pods = n.pods[:1]
	n.after(time.Minute)
	for i := range 6 {
		if n.notes(plan.ReasonDrainStalled, "") {
			t.Fatalf("it stalled %s after it began", n.now.Sub(started))
		}
		n.pods = n.pods[:1]
		n.after(0)
		name := fmt.Sprint("again-", i)
		n.pods = []*corev1.Pod{n.pods[0], newPod(name, created(n.now.Sub(started)))}
		n.after(0)
		n.after(StallAfter/6, name+":evict:a")
	}
	if !n.notes(plan.ReasonDrainStalled, "") {
		t.Errorf("an hour later the notes are %v", n.last.Notes)
	}
}

func TestForecast(t *testing.T) {
	budget := func(name, key string, status policyv1.PodDisruptionBudgetStatus) policyv1.PodDisruptionBudget {
		selector := &metav1.LabelSelector{MatchLabels: map[string]string{key: ""}}
		return policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector}, Status: status}
	}
	forecast := NewForecast([]policyv1.PodDisruptionBudget{
		budget("one", "a", policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1}),
		budget("none", "b", policyv1.PodDisruptionBudgetStatus{CurrentHealthy: 1, DesiredHealthy: 1}),
	})
	for i, c := range []struct {
		pod     *corev1.Pod
		unready bool
		refusal string
	}{
		{pod: newPod("p")},
		{pod: newPod("p", label("a", ""))},
		{pod: newPod("p", label("a", "")), refusal: RefusedBy("ns", "one")},
		{pod: newPod("p", label("a", ""), phase(corev1.PodPending))},
		{pod: newPod("p", label("b", "")), refusal: RefusedBy("ns", "none")},
		{pod: newPod("p", label("b", "")), unready: true},
		{pod: newPod("p", label("a", ""), label("b", "")), refusal: SeveralBudgets + ": ns/one, ns/none"},
	} {
		if !c.unready {
			c.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
		if _, refusal := forecast.Evict(c.pod); refusal != c.refusal {
			t.Errorf("Pod %d gets %q, want %q", i, refusal, c.refusal)
		}
	}
}
