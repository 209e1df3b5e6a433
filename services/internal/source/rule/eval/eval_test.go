package eval

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/source/rule/check"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
	"github.com/labelsync/labelsync/services/internal/source/rule/pick"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

const (
	withTaint = "nodeSelector: {}, taints: [{key: t, effect: NoSchedule}], "
	podCheck  = "podReady: {namespace: a, selector: {}}"
)

// scenario evaluates a rule on one Node, and lands each plan.
type scenario struct {
	t           *testing.T
	rule        *spec.Rule
	node        *corev1.Node
	now         time.Time
	timers      Timers
	transitions source.Transitions
	found       source.Findings
	machine     source.MachineFacts
	others      []plan.Source
	// held stands for a budget with no room.
	held       bool
	namedSince time.Time
	// deleted leaves only the record to know the rule.
	deleted bool
	refused map[plan.Key]string
	seats   *pick.Table

	pods    []*check.Pod
	jobs    []*check.Job
	objects pointing
	readErr error
}

// listed is an informer whose objects all count for the Node.
type listed[T any] struct {
	objects []T
	err     error
}

func (listed[T]) HasSynced() bool           { return true }
func (l listed[T]) Err() error              { return l.err }
func (l listed[T]) ByIndex(_, _ string) []T { return l.objects }

func (s *scenario) informers() informers.Set {
	set := informers.Set{}
	for _, c := range s.rule.Checks {
		switch c := c.(type) {
		case check.PodReady:
			set[c] = listed[*check.Pod]{s.pods, s.readErr}
		case check.JobSucceeded:
			set[c] = listed[*check.Job]{s.jobs, s.readErr}
		case *check.Object:
			set[c.Query] = finder{listed[string]{err: s.readErr}, s.objects}
		}
	}
	return set
}

func newScenario(t *testing.T, stated string) *scenario {
	t.Helper()
	s := &scenario{t: t, node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	s.edit(stated)
	return s
}

func (s *scenario) edit(stated string) {
	s.t.Helper()
	manifest := []byte("{metadata: {name: r}, spec: {" + stated + "}}")
	var rule v1alpha1.NodeRule
	var gate v1alpha1.NodeGate
	if yaml.UnmarshalStrict(manifest, &rule) == nil {
		s.rule = spec.CompileRule(&rule)
	} else if err := yaml.UnmarshalStrict(manifest, &gate); err == nil {
		s.rule = spec.CompileGate(&gate)
	}
	if s.rule == nil || !s.rule.Runs() {
		s.t.Fatalf("%s does not compile: %v", stated, s.rule)
	}
}

func (s *scenario) report(kind corev1.NodeConditionType, status corev1.ConditionStatus) {
	before := slices.Clone(s.node.Status.Conditions)
	s.node.Status.Conditions = slices.DeleteFunc(s.node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
	s.node.Status.Conditions = append(s.node.Status.Conditions, corev1.NodeCondition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(s.now)})
	s.transitions = s.transitions.Next(before, s.node.Status.Conditions, false, s.now)
}

func (s *scenario) restart() { s.timers, s.transitions = nil, nil }

func (s *scenario) podReady(ready bool) {
	if s.pods = nil; ready {
		s.pods = []*check.Pod{{}}
	}
}

// after lets time pass, plans, and requires the taint to be there or not.
func (s *scenario) after(d time.Duration, tainted bool) {
	s.t.Helper()
	s.now, s.found = s.now.Add(d), source.Findings{}
	prior := plan.ReadRecord(s.node, "i", "")
	subject := source.Subject{Node: s.node, Record: prior.Record, Now: s.now, NamedSince: s.namedSince, Transitions: s.transitions}
	evaluation := &Evaluation{Input: check.Input{Subject: subject, Machine: s.machine, Informers: s.informers()}, Findings: &s.found, Timers: s.timers, Seats: s.seats}
	switch recorded, isRecorded := prior.Source(s.rule.ID); {
	case s.deleted && isRecorded:
		evaluation.Deleted(recorded, nil)
	case s.deleted:
	case evaluation.Selects(s.rule):
		evaluation.Evaluate(s.rule, nil)
	default:
		evaluation.Release(s.rule)
	}
	s.found.Sources = append(s.found.Sources, s.others...)
	s.timers = evaluation.Close()
	for _, found := range s.found.Sources {
		for i, want := range found.Wants {
			if s.held && want.Key.Kind == plan.Taint {
				found.Wants[i].Mode = plan.Held
			}
		}
	}
	in := plan.Input{Instance: "i", Now: s.now, Node: s.node, Prior: prior, Sources: s.found.Sources, Gates: s.found.Gates, Refused: s.refused}
	s.node = plan.Compute(in).After(in)
	if got := len(s.node.Spec.Taints) > 0; got != tainted {
		s.t.Fatalf("at %s: tainted is %t, want %t", s.now.Format(time.TimeOnly), got, tainted)
	}
}

func (s *scenario) wantRecheck(in time.Duration) {
	s.t.Helper()
	if got := s.found.Rechecks[s.rule.ID].Sub(s.now); got != in {
		s.t.Errorf("the rule's recheck is in %s, want %s", got, in)
	}
}

func TestDampingOfACondition(t *testing.T) {
	s := newScenario(t, withTaint+"when: [{condition: {type: A}, for: 30s}], clearAfter: 10m")
	s.report("A", "True")
	s.after(20*time.Second, false)
	s.wantRecheck(10 * time.Second)
	s.after(9*time.Second, false)
	s.after(time.Second, true)

	s.report("A", "False")
	s.after(0, true)
	s.wantRecheck(10 * time.Minute)
	s.after(9*time.Minute, true)
	s.report("A", "True") // a relapse, however short, starts the wait again
	s.after(0, true)
	s.report("A", "False")
	s.after(0, true)
	s.restart()
	s.after(9*time.Minute, true)
	s.after(time.Minute, false)
}

func TestForUnderNotSpansOtherStatuses(t *testing.T) {
	s := newScenario(t, withTaint+"when: [{not: true, condition: {type: Ready}, for: 1m}]")
	s.after(0, false) // a missing condition is Unknown
	s.after(30*time.Second, false)
	s.report("Ready", "False")
	s.after(30*time.Second, true)
}

func TestForIgnoresAClockThatRunsAhead(t *testing.T) {
	s := newScenario(t, withTaint+"when: [{condition: {type: A}, for: 1m}]")
	s.report("A", "True")
	s.restart()
	s.after(-time.Hour, false)
	s.after(time.Minute, true)
}

func TestRestartAndEditCauseNoFlap(t *testing.T) {
	const when = "when: [{anyOf: [{" + podCheck + ", for: 1m}, {condition: {type: A}, for: 1h}]}]"
	s := newScenario(t, withTaint+when)
	s.podReady(true)
	s.after(0, false)
	s.edit(withTaint + "priority: 1, " + when)
	s.after(time.Minute, true)
	s.restart()
	s.after(0, true)
	s.after(time.Second, true)
	// One alternative's `for` does not waive another's.
	s.podReady(false)
	s.report("A", "True")
	s.after(0, false)
}

func TestClearAfterAddsNothing(t *testing.T) {
	s := newScenario(t, withTaint+"labels: {a: b}, when: [{condition: {type: A}}], clearAfter: 1m")
	s.held = true
	s.report("A", "True")
	s.after(0, false)
	s.held = false
	s.report("A", "False")
	s.after(0, false)
	if s.node.Labels["a"] != "b" {
		t.Error("the label went before clearAfter")
	}
}

func TestUnknownIsNeitherTrueNorFalse(t *testing.T) {
	s := newScenario(t, withTaint+"when: [{"+podCheck+"}, {not: true, condition: {type: A}}]")
	s.podReady(true)
	s.after(0, true)
	s.podReady(false)
	for cause, holdsGates := range map[error]bool{kube.NotSyncedError{}: true, errors.New("forbidden"): false} {
		s.readErr = cause
		if s.after(time.Hour, true); (len(s.found.GateHolds) > 0) != holdsGates {
			t.Errorf("%T: holding gates is not %t", cause, holdsGates)
		}
	}
	s.report("A", "True") // a check that fails decides, whatever the others are
	s.after(0, false)

	s.edit(withTaint + "when: [{expression: machine == null}]")
	s.machine.Unknown = "forbidden"
	s.after(0, false)
	s.machine.Unknown = ""
	s.after(0, true)
}

func TestRetaintWaitsOutForOnlyWhileTainted(t *testing.T) {
	s := newScenario(t, "nodeSelector: {}, taint: {key: t}, retaint: true, until: [{"+podCheck+", for: 1m}]")
	s.podReady(true)
	s.after(0, false) // a new gate leaves a sound Node alone
	s.podReady(false)
	s.after(0, true)
	s.podReady(true)
	s.after(0, true)
	s.after(time.Minute, false)
}

func TestJobResultInTheRecord(t *testing.T) {
	const when = withTaint + "labelsFrom: {v: job.spec.v}, when: [{jobSucceeded: {selector: {matchLabels: {plan: %s}}}}]"
	s := newScenario(t, fmt.Sprintf(when, "a"))
	s.jobs = []*check.Job{{JSON: []byte(`{"metadata": {"labels": {"plan": "a"}}, "spec": {"v": 7, "unread": "bulk"}}`)}}
	s.after(0, true)
	s.jobs, s.readErr = nil, errors.New("forbidden")
	delete(s.node.Labels, "v")
	s.after(0, true)
	if record := s.node.Annotations[plan.RecordKey("i").Name]; s.node.Labels["v"] != "7" || strings.Contains(record, "bulk") {
		t.Errorf("the label is %q, and the record %s", s.node.Labels["v"], record)
	}
	s.readErr = nil
	succeeded := s.node
	s.edit(fmt.Sprintf(when, "b"))
	s.after(0, false)
	s.node = succeeded
	s.edit(strings.Replace(fmt.Sprintf(when, "a"), "{selector:", "{nodeLabel: plan, selector:", 1))
	s.after(0, false)
}

func TestARestartDoesNotTurnANegatedAnyOf(t *testing.T) {
	s := newScenario(t, withTaint+"when: [{not: true, anyOf: [{"+podCheck+", for: 1m}]}]")
	s.podReady(true)
	s.after(0, false)
	s.podReady(false)
	s.after(time.Hour, true)
	s.podReady(true)
	s.restart()
	s.after(0, true)
	s.after(time.Minute, false)
}

func TestThePodOfAMachineThatRegisteredAgainCountsAfterARestart(t *testing.T) {
	s := newScenario(t, withTaint+"when: [{not: true, "+podCheck+"}]")
	s.node.CreationTimestamp = metav1.NewTime(s.now)
	s.podReady(true)
	s.after(0, false)
	s.namedSince = s.now
	s.after(time.Hour, false)
	// Without the record, the Pod is another machine's.
	s.node.Annotations, s.node.Labels = nil, nil
	s.after(0, true)
}

func TestARuleDoesNotDeselectItself(t *testing.T) {
	const rule = "nodeSelector: {matchExpressions: [{key: %s, operator: %s}]}, labels: {pool: default}, taints: [{key: t, effect: NoSchedule}]"
	s := newScenario(t, fmt.Sprintf(rule, "pool", "DoesNotExist"))
	s.after(0, true)
	s.after(0, true)
	s.edit(fmt.Sprintf(rule, "other", "Exists"))
	s.after(0, false)
}

func TestRetaintKeepsATaintThatItsOwnerDrops(t *testing.T) {
	s := newScenario(t, "nodeSelector: {}, taint: {key: t}, retaint: true, until: [{condition: {type: Warm}}]")
	s.report("Warm", corev1.ConditionTrue)
	s.others = []plan.Source{{
		ID: plan.SourceID{Kind: plan.Rule, Name: "owner"}, State: plan.Active,
		Wants: []plan.Want{{Entry: plan.Entry{Key: plan.TaintKey("t", corev1.TaintEffectNoSchedule)}}},
	}}
	s.after(0, true)
	s.report("Warm", corev1.ConditionFalse)
	s.others[0].Wants = nil
	s.after(0, true)
	s.report("Warm", corev1.ConditionTrue)
	s.after(0, false)
}

func TestKeepDoesNotKeepWhatTheRuleHadDropped(t *testing.T) {
	s := newScenario(t, withTaint+"deletionPolicy: Keep, when: [{condition: {type: A}}]")
	s.report("A", "True")
	s.after(0, true)
	s.refused = map[plan.Key]string{s.rule.Entries[0].Key: "no"}
	s.report("A", "False")
	s.after(0, true)
	s.deleted, s.refused = true, nil
	s.after(0, false)
}
