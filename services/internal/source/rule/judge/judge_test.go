package judge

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
	"github.com/labelsync/labelsync/services/internal/source/rule/evidence"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

const (
	withTaint = "nodeSelector: {}, taints: [{key: t, effect: NoSchedule}], "
	podCheck  = "podReady: {namespace: a, selector: {}}"
)

// story plays trials on one Node, and lands each plan.
type story struct {
	t       *testing.T
	rule    *spec.Rule
	node    *corev1.Node
	now     time.Time
	clocks  Clocks
	found   source.Findings
	machine source.MachineFacts
	others  []plan.Source
	// held stands for a budget with no room.
	held       bool
	namedSince time.Time
	// deleted leaves only the record to know the rule.
	deleted bool
	refused map[plan.Key]string

	pods       []*evidence.Pod
	jobs       []*evidence.Job
	unreadable error
}

func (s *story) ReadyPods(spec.Query, string) ([]*evidence.Pod, error) { return s.pods, s.unreadable }
func (s *story) SucceededJobs(spec.Query, string) ([]*evidence.Job, error) {
	return s.jobs, s.unreadable
}
func (s *story) CSINode(string) (*evidence.CSINode, error) { return nil, s.unreadable }

func newStory(t *testing.T, stated string) *story {
	t.Helper()
	s := &story{t: t, node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	s.edit(stated)
	return s
}

func (s *story) edit(stated string) {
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

func (s *story) report(kind corev1.NodeConditionType, status corev1.ConditionStatus) {
	s.node.Status.Conditions = slices.DeleteFunc(s.node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
	s.node.Status.Conditions = append(s.node.Status.Conditions, corev1.NodeCondition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(s.now)})
}

func (s *story) podReady(ready bool) {
	if s.pods = nil; ready {
		s.pods = []*evidence.Pod{{}}
	}
}

// after lets time pass, plans, and requires the taint to be there or not.
func (s *story) after(d time.Duration, tainted bool) {
	s.t.Helper()
	s.now, s.found = s.now.Add(d), source.Findings{Machine: s.machine}
	prior := plan.ReadRecord(s.node, "i", "")
	trial := &Trial{Subject: source.Subject{Node: s.node, Record: prior.Record, Now: s.now, NamedSince: s.namedSince}, Findings: &s.found, Evidence: s, Clocks: s.clocks}
	switch recorded, isRecorded := prior.Source(s.rule.ID); {
	case s.deleted && isRecorded:
		trial.Deleted(recorded, nil)
	case s.deleted:
	case trial.Selects(s.rule):
		trial.Judge(s.rule, nil)
	default:
		trial.Release(s.rule)
	}
	s.found.Sources = append(s.found.Sources, s.others...)
	s.clocks = trial.Close()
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

func (s *story) wantRecheck(in time.Duration) {
	s.t.Helper()
	if got := s.found.Rechecks[s.rule.ID].Sub(s.now); got != in {
		s.t.Errorf("the rule's recheck is in %s, want %s", got, in)
	}
}

func TestDampingOfACondition(t *testing.T) {
	s := newStory(t, withTaint+"when: [{condition: {type: A}, for: 30s}], clearAfter: 10m")
	s.report("A", "True")
	s.after(20*time.Second, false)
	s.wantRecheck(10 * time.Second)
	s.report("A", "True") // a break that no trial saw
	s.after(29*time.Second, false)
	s.after(time.Second, true)

	s.report("A", "False")
	s.after(0, true)
	s.wantRecheck(10 * time.Minute)
	s.after(9*time.Minute, true)
	s.report("A", "True") // a relapse, however short, starts the wait again
	s.after(0, true)
	s.report("A", "False")
	s.after(0, true)
	s.clocks = nil // a restart
	s.after(9*time.Minute, true)
	s.after(time.Minute, false)
}

func TestForUnderNotSpansOtherStatuses(t *testing.T) {
	s := newStory(t, withTaint+"when: [{not: true, condition: {type: Ready}, for: 1m}]")
	s.after(0, false) // a missing condition is Unknown
	s.after(30*time.Second, false)
	s.report("Ready", "False")
	s.after(30*time.Second, true)
}

func TestForIgnoresAClockThatRunsAhead(t *testing.T) {
	s := newStory(t, withTaint+"when: [{condition: {type: A}, for: 1m}]")
	s.report("A", "True")
	s.after(-time.Hour, false)
	s.after(time.Minute, true)
}

func TestRestartAndEditCauseNoFlap(t *testing.T) {
	const when = "when: [{anyOf: [{" + podCheck + ", for: 1m}, {condition: {type: A}, for: 1h}]}]"
	s := newStory(t, withTaint+when)
	s.podReady(true)
	s.after(0, false)
	s.edit(withTaint + "priority: 1, " + when)
	s.after(time.Minute, true)
	s.clocks = nil
	s.after(0, true)
	s.after(time.Second, true)
	// One alternative's service does not excuse another.
	s.podReady(false)
	s.report("A", "True")
	s.after(0, false)
}

func TestClearAfterAddsNothing(t *testing.T) {
	s := newStory(t, withTaint+"labels: {a: b}, when: [{condition: {type: A}}], clearAfter: 1m")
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
	s := newStory(t, withTaint+"when: [{"+podCheck+"}, {not: true, condition: {type: A}}]")
	s.podReady(true)
	s.after(0, true)
	s.podReady(false)
	for cause, holdsGates := range map[error]bool{kube.NotSyncedError{}: true, errors.New("forbidden"): false} {
		s.unreadable = cause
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
	s := newStory(t, "nodeSelector: {}, taint: {key: t}, retaint: true, until: [{"+podCheck+", for: 1m}]")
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
	s := newStory(t, fmt.Sprintf(when, "a"))
	s.jobs = []*evidence.Job{{JSON: []byte(`{"metadata": {"labels": {"plan": "a"}}, "spec": {"v": 7, "unread": "bulk"}}`)}}
	s.after(0, true)
	s.jobs, s.unreadable = nil, errors.New("forbidden")
	delete(s.node.Labels, "v")
	s.after(0, true)
	if record := s.node.Annotations[plan.RecordKey("i").Name]; s.node.Labels["v"] != "7" || strings.Contains(record, "bulk") {
		t.Errorf("the label is %q, and the record %s", s.node.Labels["v"], record)
	}
	s.unreadable = nil
	succeeded := s.node
	s.edit(fmt.Sprintf(when, "b"))
	s.after(0, false)
	s.node = succeeded
	s.edit(strings.Replace(fmt.Sprintf(when, "a"), "{selector:", "{nodeLabel: plan, selector:", 1))
	s.after(0, false)
}

func TestARestartDoesNotTurnANegatedAnyOf(t *testing.T) {
	s := newStory(t, withTaint+"when: [{not: true, anyOf: [{"+podCheck+", for: 1m}]}]")
	s.podReady(true)
	s.after(0, false)
	s.podReady(false)
	s.after(time.Hour, true)
	s.podReady(true)
	s.clocks = nil
	s.after(0, true)
	s.after(time.Minute, false)
}

func TestThePodOfAMachineThatRegisteredAgainCountsAfterARestart(t *testing.T) {
	s := newStory(t, withTaint+"when: [{not: true, "+podCheck+"}]")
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
	s := newStory(t, fmt.Sprintf(rule, "pool", "DoesNotExist"))
	s.after(0, true)
	s.after(0, true)
	s.edit(fmt.Sprintf(rule, "other", "Exists"))
	s.after(0, false)
}

func TestRetaintKeepsATaintThatItsOwnerDrops(t *testing.T) {
	s := newStory(t, "nodeSelector: {}, taint: {key: t}, retaint: true, until: [{condition: {type: Warm}}]")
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
	s := newStory(t, withTaint+"deletionPolicy: Keep, when: [{condition: {type: A}}]")
	s.report("A", "True")
	s.after(0, true)
	s.refused = map[plan.Key]string{s.rule.Entries[0].Key: "no"}
	s.report("A", "False")
	s.after(0, true)
	s.deleted, s.refused = true, nil
	s.after(0, false)
}
