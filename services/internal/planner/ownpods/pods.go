package ownpods

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A Pod with a volume is remembered this long after it has gone, as its StatefulSet will bring it back to the same Node.
const rememberBound = 10 * time.Minute

// podSet is labelsync's own Pods, by name.
type podSet map[string]knownPod

type knownPod struct {
	*corev1.Pod
	// goneAt is zero while the Pod exists.
	goneAt time.Time
}

func bound(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

// set takes nil for the side of a change on which the Pod does not exist.
func (s podSet) set(before, after *corev1.Pod, now time.Time) {
	switch {
	case after == nil && !bound(before):
		delete(s, before.Name)
	case after == nil:
		gone := cmp.Or(s[before.Name].Pod, before).DeepCopy()
		gone.Status = corev1.PodStatus{}
		s[before.Name] = knownPod{gone, now}
	case after.Spec.NodeName == "" && s[after.Name].Pod != nil:
		waiting := after.DeepCopy()
		waiting.Spec.NodeName = s[after.Name].Spec.NodeName
		s[after.Name] = knownPod{Pod: waiting}
	default:
		s[after.Name] = knownPod{Pod: after}
	}
}

func (s podSet) list(now time.Time) (pods []*corev1.Pod) {
	maps.DeleteFunc(s, func(_ string, pod knownPod) bool { return !pod.goneAt.IsZero() && now.Sub(pod.goneAt) > rememberBound })
	for _, pod := range s {
		pods = append(pods, pod.Pod)
	}
	return pods
}
