package checker

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Drain is the key of a wish for a drain, and Force that of its forceAfter. No Node shows them.
const (
	Drain = "drain"
	Force = "forceAfter"
)

// BoundAt is the annotation in which a Pod has the resourceVersion at which its Node was chosen, uncordoned.
const BoundAt = "example.com/bound-at"

const (
	// stopsWithin is how long after the end of a drain an eviction may still begin.
	stopsWithin = 5 * time.Second
	// The API server rounds the time of a deletion down to this.
	stampPrecision = time.Second
	// TooLate is how long after a release the checker can tell that an eviction is late.
	TooLate = stopsWithin + stampPrecision
	// thawTime is what an API server takes for the requests that came while it hung.
	thawTime = 2 * time.Second
)

// drainModel orders Pods and Nodes by their resourceVersions, which are revisions of one etcd.
type drainModel struct {
	// revision is that of the latest version of any Node, which was written no earlier than heartbeat.
	revision  int
	heartbeat time.Time
	hangs     []span
	// reported has the UIDs of the Pods that went. Those in unjudged went after revision.
	reported map[string]bool
	unjudged []*corev1.Pod
}

// span has no end while it lasts.
type span struct{ from, until time.Time }

// cordon is one spell of a Node. Its span begins no later than the spell, and ends no earlier.
type cordon struct {
	span
	// lifted is 0 while it lasts.
	set, lifted int
}

func revisionOf(text string) int {
	revision, _ := strconv.Atoi(text)
	return revision
}

func (d *drainModel) noteCordon(n *poolNode, node *corev1.Node, added bool) {
	if added {
		n.cordons = append(n.cordons, cordon{span: span{from: d.heartbeat}, set: revisionOf(node.ResourceVersion)})
	}
	if last := len(n.cordons) - 1; last >= 0 && n.cordons[last].lifted == 0 && !node.Spec.Unschedulable {
		n.cordons[last].lifted, n.cordons[last].until = revisionOf(node.ResourceVersion), time.Now()
	}
	for _, condition := range node.Status.Conditions {
		if condition.LastHeartbeatTime.After(d.heartbeat) {
			d.heartbeat = condition.LastHeartbeatTime.Time
		}
	}
}

// Hanging must be called before the API server is frozen. A request that it serves on waking may be as old as that.
func (c *Checker) Hanging() (thawed func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place := len(c.pool.hangs)
	c.pool.hangs = append(c.pool.hangs, span{from: time.Now()})
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.pool.hangs[place].until = time.Now().Add(thawTime)
	}
}

// Terminating takes a Pod of the Pool that has a deletionTimestamp, and that nobody has changed since.
func (c *Checker) Terminating(pod *corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.pool.reported[string(pod.UID)] {
		c.pool.reported[string(pod.UID)], c.pool.unjudged = true, append(c.pool.unjudged, pod)
		c.judgePods()
	}
}

// Vanished takes a Pod of the Pool that is gone, and was never Terminating.
func (c *Checker) Vanished(pod *corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.violations = append(c.violations, fmt.Errorf("%s: the Pod %s on %s had no grace period", Drained, pod.Name, pod.Spec.NodeName))
}

// judgePods waits with each Pod until the Nodes have been seen as they were when it went.
func (c *Checker) judgePods() {
	c.pool.unjudged = slices.DeleteFunc(c.pool.unjudged, func(pod *corev1.Pod) bool {
		if revisionOf(pod.ResourceVersion) > c.pool.revision {
			return false
		}
		if evicted(pod) {
			c.counts.Evicted++
		} else {
			c.counts.Forced++
		}
		if err := c.pool.checkPod(pod); err != nil {
			c.violations = append(c.violations, fmt.Errorf("%w (Pod %s on %s, version %s, deleted at %s)",
				err, pod.Name, pod.Spec.NodeName, pod.ResourceVersion, deletedAt(pod).UTC().Format(time.TimeOnly)))
		}
		return true
	})
}

// evicted Pods went through the Eviction API, where the API server itself holds to their PodDisruptionBudget.
func evicted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Reason == "EvictionByEvictionAPI"
	})
}

func deletedAt(pod *corev1.Pod) time.Time {
	return pod.DeletionTimestamp.Add(-time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second)
}

// requestOf returns the time within which the Pod's deletion was asked for.
func (d *drainModel) requestOf(pod *corev1.Pod) span {
	request := span{deletedAt(pod), deletedAt(pod).Add(stampPrecision)}
	for _, hang := range slices.Backward(d.hangs) {
		if hang.from.Before(request.from) && (hang.until.IsZero() || hang.until.After(request.from)) {
			request.from = hang.from
		}
	}
	return request
}

func (p *poolModel) checkPod(pod *corev1.Pod) error {
	request, revision, bound := p.requestOf(pod), revisionOf(pod.ResourceVersion), revisionOf(pod.Annotations[BoundAt])
	// An eviction cannot name a version of the Node, so one that is under way may land just after the cordon has gone.
	cordons := slices.DeleteFunc(slices.Clone(p.nodes[pod.Spec.NodeName].cordons), func(c cordon) bool {
		return c.set > revision || c.lifted != 0 && c.lifted < revision && (c.lifted <= bound || request.from.After(c.until.Add(stopsWithin)))
	})
	wanted := func(key string) bool {
		return slices.ContainsFunc(p.sources, func(s *Source) bool { return s.mayHaveWanted(pod.Spec.NodeName, key, request) })
	}
	due := slices.ContainsFunc(cordons, func(c cordon) bool { return !request.until.Before(c.from.Add(p.ForceAfter)) })
	var errs []error
	fault := func(found bool, what string) {
		if found {
			errs = append(errs, fmt.Errorf("%s: %s", Drained, what))
		}
	}
	owner := metav1.GetControllerOf(pod)
	fault(owner != nil && owner.Kind == "DaemonSet", "a DaemonSet's Pod went")
	fault(*pod.DeletionGracePeriodSeconds != *pod.Spec.TerminationGracePeriodSeconds, "a Pod did not get its own grace period")
	fault(len(cordons) == 0, "a Pod went from an uncordoned Node")
	fault(!wanted(Drain), fmt.Sprintf("a Pod went, and no source had wanted a drain for %s", stopsWithin))
	fault(!evicted(pod) && (!due || !wanted(Force)), "a Pod was deleted past its PodDisruptionBudget, and no forceAfter was over")
	return errors.Join(errs...)
}

// mayHaveWanted reports whether a step with that entry was proposed by the request's end, and not replaced well before its start.
func (s *Source) mayHaveWanted(node, key string, request span) bool {
	for _, step := range slices.Backward(s.steps) {
		if step.on(node).has(key) && step.proposed.Before(request.until) {
			return true
		}
		if !step.stored.IsZero() && step.stored.Add(stopsWithin).Before(request.from) && (step.lost.IsZero() || step.lost.After(request.until)) {
			return false
		}
	}
	return false
}
