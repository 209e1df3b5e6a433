package source

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Transitions say when the watcher last saw each of a Node's conditions enter or leave each status.
// They cover versions that were never planned, and go by the watcher's clock. A value does not change.
type Transitions map[conditionStatus]time.Time

type conditionStatus struct {
	condition corev1.NodeConditionType
	status    corev1.ConditionStatus
}

// Of is zero if the watcher saw no such transition.
func (t Transitions) Of(condition corev1.NodeConditionType, status corev1.ConditionStatus) time.Time {
	return t[conditionStatus{condition, status}]
}

// Next adds the transitions between two versions of a Node. It forgets the
// conditions that neither has, or a kubelet could make it grow without end.
// If versions may have been missed between the two, a new timestamp counts as a break.
func (t Transitions) Next(before, after []corev1.NodeCondition, missed bool, now time.Time) Transitions {
	if !missed && slices.EqualFunc(before, after, func(a, b corev1.NodeCondition) bool { return a.Type == b.Type && a.Status == b.Status }) {
		return t
	}
	next, was, is := Transitions{}, byType(before), byType(after)
	for _, c := range slices.Concat(before, after) {
		from, to := cmp.Or(was[c.Type].Status, corev1.ConditionUnknown), cmp.Or(is[c.Type].Status, corev1.ConditionUnknown)
		broken := missed && !was[c.Type].LastTransitionTime.Time.Equal(is[c.Type].LastTransitionTime.Time)
		for _, status := range []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown} {
			key := conditionStatus{c.Type, status}
			if broken || (from == status) != (to == status) {
				next[key] = now
			} else if at, seen := t[key]; seen {
				next[key] = at
			}
		}
	}
	return next
}

// byType goes by the first condition of each type, as a check does.
func byType(conditions []corev1.NodeCondition) map[corev1.NodeConditionType]corev1.NodeCondition {
	first := make(map[corev1.NodeConditionType]corev1.NodeCondition, len(conditions))
	for _, c := range slices.Backward(conditions) {
		first[c.Type] = c
	}
	return first
}
