package eval

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// reportAsOf is a report of condition A by a Node whose timestamp is off by skew.
func (s *scenario) reportAsOf(status corev1.ConditionStatus, skew time.Duration) {
	s.report("A", status)
	s.node.Status.Conditions[len(s.node.Status.Conditions)-1].LastTransitionTime.Time = s.now.Add(skew)
}

func TestNewTimestampsProlongNoWait(t *testing.T) {
	s := newScenario(t, withTaint+"when: [{condition: {type: A}, for: 1m}], clearAfter: 1m")
	for _, status := range []corev1.ConditionStatus{"True", "False"} {
		tainted := status == "False"
		s.report("A", status)
		s.after(0, tainted)
		for range 5 {
			s.after(10*time.Second, tainted)
			s.report("A", status)
		}
		s.after(10*time.Second, !tainted)
	}
}

func TestOldTimestampsShortenNoWaitThatWasSeenToBegin(t *testing.T) {
	s := newScenario(t, withTaint+"when: [{condition: {type: A}, for: 1m}, {"+podCheck+"}], clearAfter: 1m")
	s.podReady(true)
	s.after(0, false)
	s.reportAsOf("True", -time.Hour)
	s.after(0, false)
	s.wantRecheck(time.Minute)
	s.after(time.Minute, true)

	s.readErr = errors.New("an unknown check drops the timer of clearAfter")
	s.after(0, true)
	s.reportAsOf("False", -time.Hour)
	s.after(0, true)
	s.wantRecheck(time.Minute)
}

func TestTimestampsCountForWhatTheWatcherDidNotSee(t *testing.T) {
	s := newScenario(t, withTaint+"when: [{condition: {type: A}, for: 1m}], clearAfter: 1m")
	s.reportAsOf("True", -40*time.Second)
	s.restart()
	s.after(0, false)
	s.after(20*time.Second, true)
	s.reportAsOf("False", -40*time.Second)
	s.restart()
	s.after(0, true)
	s.after(20*time.Second, false)
}

func TestABreakBetweenTwoPlansStartsTheWaitAgain(t *testing.T) {
	for _, check := range []string{"condition: {type: A}", "not: true, condition: {type: A, status: 'False'}"} {
		s := newScenario(t, withTaint+"when: [{"+check+", for: 1m}], clearAfter: 1m")
		s.report("A", "True")
		s.after(0, false)
		s.after(50*time.Second, false)
		s.report("A", "False")
		s.report("A", "True")
		s.after(0, false)
		s.after(59*time.Second, false)
		s.after(time.Second, true)

		s.report("A", "False")
		s.after(0, true)
		s.after(50*time.Second, true)
		s.report("A", "True")
		s.report("A", "False")
		s.after(0, true)
		s.after(59*time.Second, true)
		s.after(time.Second, false)
	}
}

func TestASecondFailingCheckDoesNotProlongClearAfter(t *testing.T) {
	s := newScenario(t, withTaint+"when: [{not: true, condition: {type: A}}, {not: true, condition: {type: B}}], clearAfter: 1m")
	s.after(0, true)
	s.report("B", "True")
	s.after(0, true)
	s.after(30*time.Second, true)
	s.report("A", "True")
	s.after(0, true)
	s.after(30*time.Second, false)
}
