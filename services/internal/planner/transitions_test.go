package planner

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTransitionsAreThoseThatWereSeen(t *testing.T) {
	c := newTestCluster()
	var last *corev1.Node
	report := func(uid string, kind corev1.NodeConditionType, status corev1.ConditionStatus) time.Time {
		c.clock.Step(time.Minute)
		node := testNode("n", uid)
		node.Status.Conditions = []corev1.NodeCondition{{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(c.clock.Now().Add(-time.Hour))}}
		c.nodeChanged(last, node, false)
		last = node
		return c.clock.Now()
	}
	check := func(status corev1.ConditionStatus, want time.Time) {
		t.Helper()
		if got := c.subject().Transitions.Of("A", status); !got.Equal(want) {
			t.Errorf("the last transition of %s was at %s, want %s", status, got, want)
		}
	}
	report("1", "A", "True")
	report("1", "A", "True")
	check("True", time.Time{})

	c.tracker.lists.Add(1)
	relisted := report("1", "A", "True")
	report("1", "A", "True")
	check("True", relisted)

	left := report("1", "A", "False")
	changed := report("1", "A", "Unknown")
	check("True", left)
	check("False", changed)

	report("2", "A", "True")
	check("True", time.Time{})

	for i := range 100 {
		report("2", corev1.NodeConditionType(fmt.Sprint(i)), "True")
	}
	if kept := len(c.subject().Transitions); kept > 4 {
		t.Errorf("%d transitions are kept, of conditions that have gone", kept)
	}
}
