// Package drain decides what a running drain does with each Pod of its Node. It has no client and no clock.
package drain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/services/internal/plan"
)

const (
	// A Pod that bypasses the scheduler may come back for ever, so a newcomer is evicted only at this age.
	newcomerDelay = 5 * time.Second
	// podsNamed is how many Pods one line of text names.
	podsNamed = 5
)

// State is why a Pod is still on the Node. The values are in the order in which Pods are listed.
type State string

// The states.
const (
	// Blocked Pods were refused an eviction.
	Blocked State = "blocked"
	// Awaited Pods are left to finish by themselves.
	Awaited State = "awaited"
	// Stuck Pods are terminating on a Node that is not Ready.
	Stuck       State = "stuck"
	Terminating State = "terminating"
	Evictable   State = "evictable"
	// Last is a Pod of labelsync's own, while others are left.
	Last State = "last"
	// Returned Pods tolerate the cordon and came after the drain began. It does not wait for them.
	Returned State = "returned"
)

var listOrder = []State{Blocked, Awaited, Stuck, Terminating, Evictable, Last, Returned}

// Action is what is to be done with a Pod. Of several drains' actions, the greatest counts.
type Action uint8

// The actions.
const (
	None Action = iota
	Evict
	// Delete passes PodDisruptionBudgets, and keeps the Pod's grace period.
	Delete
)

// Node is what is known about the Node that is drained.
type Node struct {
	Ready bool
	Pods  []*corev1.Pod
	// Refusals say why the last eviction of each Pod was refused.
	Refusals map[types.UID]string
	// Arrived has the Pods that were seen to come. It decides for those created in the second in which a drain began.
	Arrived map[types.UID]bool
}

// Pod is one that a drain has not got off the Node.
type Pod struct {
	*corev1.Pod
	State State
	// Reason holds no count and no time, so it stays the same while its cause does.
	Reason string
	Action Action
}

// String names the Pod and what keeps it.
func (p Pod) String() string { return p.Namespace + "/" + p.Name + " (" + p.Reason + ")" }

// Progress is how far one drain has come.
type Progress struct {
	// Left must go before the drain is finished.
	Left     []Pod
	Returned []Pod
	// Recheck is when the same facts would give another answer, or zero.
	Recheck time.Time
}

// Evaluate leaves out the Pods that stay.
func Evaluate(d plan.RunningDrain, node Node, now time.Time) (progress Progress) {
	forced := d.Terms.ForceAfter > 0 && !now.Before(d.Started.Add(d.Terms.ForceAfter))
	if d.Terms.ForceAfter > 0 && !forced {
		progress.Recheck = d.Started.Add(d.Terms.ForceAfter)
	}
	for _, pod := range node.Pods {
		newcomer := pod.CreationTimestamp.After(d.Started) || node.Arrived[pod.UID] && pod.CreationTimestamp.Unix() == d.Started.Unix()
		switch {
		case stays(pod, d):
		case newcomer && toleratesCordon(pod):
			progress.Returned = append(progress.Returned, Pod{pod, Returned, "it tolerates the cordon and came after the drain began, so it is left", None})
		default:
			left := node.classify(pod, d.Terms, forced)
			if due := pod.CreationTimestamp.Add(newcomerDelay); newcomer && left.Action != None && now.Before(due) {
				left.Action, progress.Recheck = None, plan.Earliest(progress.Recheck, due)
			}
			progress.Left = append(progress.Left, left)
		}
	}
	putOwnLast(progress.Left)
	slices.SortFunc(progress.Left, compare)
	slices.SortFunc(progress.Returned, compare)
	return progress
}

func (n Node) classify(pod *corev1.Pod, terms plan.DrainTerms, forced bool) Pod {
	left := Pod{Pod: pod}
	switch awaited := whyAwaited(pod, terms); {
	case pod.DeletionTimestamp != nil && !n.Ready:
		left.State, left.Reason = Stuck, "terminating on a Node that is not Ready; it stays until the Node returns or gets the taint "+corev1.TaintNodeOutOfService
	case pod.DeletionTimestamp != nil && len(pod.Finalizers) > 0:
		left.State, left.Reason = Terminating, fmt.Sprintf("terminating, with the finalizer %.320s", pod.Finalizers[0])
	case pod.DeletionTimestamp != nil:
		left.State, left.Reason = Terminating, "terminating"
	case awaited != "":
		left.State, left.Reason = Awaited, "awaited, as "+awaited
	case n.Refusals[pod.UID] != "":
		left.State, left.Reason, left.Action = Blocked, n.Refusals[pod.UID], Evict
	default:
		left.State, left.Reason, left.Action = Evictable, "to be evicted", Evict
	}
	if forced && (left.State == Awaited || left.State == Blocked) {
		left.Action = Delete
	}
	return left
}

func putOwnLast(left []Pod) {
	if !slices.ContainsFunc(left, func(p Pod) bool { return !IsOwn(p.Pod) }) {
		return
	}
	for i, p := range left {
		if IsOwn(p.Pod) && p.Action != None {
			left[i] = Pod{p.Pod, Last, "labelsync's own Pods go last", None}
		}
	}
}

func compare(a, b Pod) int {
	return cmp.Or(
		cmp.Compare(slices.Index(listOrder, a.State), slices.Index(listOrder, b.State)),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
	)
}

// Steps counts the evictions and terminations still to come. The drain makes progress when that reaches a new low.
func (p Progress) Steps() (steps int) {
	for _, pod := range p.Left {
		if steps++; pod.DeletionTimestamp == nil {
			steps++
		}
	}
	return steps
}

// String names the first Pods that are left.
func (p Progress) String() string {
	var names []string
	for _, pod := range p.Left[:min(len(p.Left), podsNamed)] {
		names = append(names, pod.String())
	}
	switch count := len(p.Left); {
	case count == 0:
		return "no Pod is left"
	case count == 1:
		return "1 Pod is left: " + names[0]
	case count > podsNamed:
		names = append(names, fmt.Sprintf("and %d more", count-podsNamed))
	}
	return fmt.Sprintf("%d Pods are left: %s", len(p.Left), strings.Join(names, ", "))
}
