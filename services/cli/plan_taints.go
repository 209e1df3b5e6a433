package cli

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// evictingNode is how Kubernetes would treat the Pods of a Node once its plan is written.
type evictingNode struct {
	// taints are the NoExecute ones that count.
	taints []corev1.Taint
	// force means that the Node is not Ready and has the out-of-service taint, of any effect.
	// Each Pod is then deleted as soon as it is terminating, whatever it tolerates.
	force bool
}

func evictingNodeOf(o outlook) (n evictingNode) {
	if !slices.ContainsFunc(o.result.Changes, setsEvicting) {
		return n
	}
	after, ready := o.result.After(o.in).Spec.Taints, readiness(o.in.Node)
	n.force = ready != corev1.ConditionTrue && slices.ContainsFunc(after, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
	for _, taint := range after {
		planned := slices.ContainsFunc(o.result.Changes, func(c plan.Change) bool { return c.Key == plan.TaintKey(taint.Key, taint.Effect) })
		if taint.Effect == corev1.TaintEffectNoExecute && (planned || n.force) {
			n.taints = append(n.taints, taint)
		}
	}
	if n.force {
		// The node controller adds this taint at a limited rate, so it may be still to come.
		down := corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}
		if ready == corev1.ConditionFalse {
			down.Key = corev1.TaintNodeNotReady
		}
		n.taints = append(n.taints, down)
	}
	return n
}

func setsEvicting(change plan.Change) bool { return change.Key.Evicts() && !change.Action.Removes() }

func readiness(node *corev1.Node) corev1.ConditionStatus {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status
		}
	}
	return corev1.ConditionUnknown
}

// evictsAfter goes by the first toleration that matches each taint, as Kubernetes does.
func (n evictingNode) evictsAfter(pod *corev1.Pod) (seconds int64, evicted bool) {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	if static || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return 0, false
	}
	if pod.DeletionTimestamp != nil {
		return 0, n.force
	}
	var limits []int64
	for _, taint := range n.taints {
		i := slices.IndexFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, true) })
		if i < 0 {
			return 0, true
		}
		if limit := pod.Spec.Tolerations[i].TolerationSeconds; limit != nil {
			limits = append(limits, max(*limit, 0))
		}
	}
	if len(limits) == 0 {
		return 0, false
	}
	return slices.Min(limits), true
}

// outOfServiceWarnings names the Nodes on which that taint does its harm only later.
func outOfServiceWarnings(outlooks []outlook) []string {
	var names []string
	for _, o := range outlooks {
		gets := slices.ContainsFunc(o.result.Changes, func(c plan.Change) bool { return setsEvicting(c) && c.Key.Name == corev1.TaintNodeOutOfService })
		if gets && readiness(o.in.Node) == corev1.ConditionTrue {
			names = append(names, o.in.Node.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s would get %s while Ready: %s. Kubernetes then detaches volumes without waiting for them to be unmounted, and force-deletes terminating Pods once the Node is not Ready",
		output.Count(len(names), "Node"), corev1.TaintNodeOutOfService, someNames(names))}
}
