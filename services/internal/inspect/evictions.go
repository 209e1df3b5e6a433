package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// NameLabel is one that the chart puts on labelsync's Deployments and Pods.
const NameLabel = "app.kubernetes.io/name"

// Up to this many Nodes, asking for the Pods of each is cheaper than listing all.
const fewNodes = 20

// Eviction is a Pod that a planned taint would evict.
type Eviction struct {
	Node      string `json:"node"`
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	// Controller is KIND/NAME, or empty for a Pod that nothing would create again.
	Controller string `json:"controller,omitempty"`
	// AfterSeconds is how long the Pod tolerates the taint.
	AfterSeconds int64 `json:"afterSeconds"`
	// Own marks a Pod of labelsync itself.
	Own bool `json:"own,omitempty"`
	// Forced means that the Pod is deleted, and its volumes detached, without waiting for the kubelet.
	Forced bool `json:"forced,omitempty"`
}

// evictions lists the Pods that the planned taints would evict, labelsync's own first.
func (q *query) evictions(ctx context.Context, plans []nodePlan) ([]Eviction, error) {
	nodes := map[string]evictingNode{}
	var selectors []string
	for _, p := range plans {
		if node := evictingNodeOf(p); node.force || len(node.taints) > 0 {
			nodes[p.in.Node.Name], selectors = node, append(selectors, "spec.nodeName="+p.in.Node.Name)
		}
	}
	if len(selectors) > fewNodes {
		selectors = []string{""}
	}
	defer q.options.OnProgress("Reading Pods")()
	found := []Eviction{}
	for _, selector := range selectors {
		err := q.server.eachPod(ctx, selector, func(pod *corev1.Pod) {
			node := nodes[pod.Spec.NodeName]
			if after, evicted := node.evictsAfter(pod); evicted {
				found = append(found, Eviction{pod.Spec.NodeName, pod.Namespace, pod.Name, controllerOf(pod), after, q.installation.owns(pod), node.force})
			}
		})
		if err != nil {
			return []Eviction{}, err
		}
	}
	slices.SortFunc(found, func(a, b Eviction) int {
		return cmp.Or(plan.TrueFirst(a.Own, b.Own), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pod, b.Pod))
	})
	return found, nil
}

func controllerOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOf(pod); owner != nil {
		return owner.Kind + "/" + owner.Name
	}
	return ""
}

// owns also knows the leading watcher by its name, which begins its identity in the Lease.
func (i *Installation) owns(pod *corev1.Pod) bool {
	return strings.HasPrefix(pod.Labels[NameLabel], "labelsync") || pod.Namespace == i.Namespace && strings.HasPrefix(i.Watcher, pod.Name+"_")
}

// evictingNode is how Kubernetes would treat the Pods of a Node once its plan is written.
type evictingNode struct {
	// taints are the NoExecute ones that count.
	taints []corev1.Taint
	// force means that the Node is not Ready and has the out-of-service taint, of any effect.
	// Each Pod is then deleted as soon as it is terminating, whatever it tolerates.
	force bool
}

func evictingNodeOf(p nodePlan) (n evictingNode) {
	if !slices.ContainsFunc(p.result.Changes, setsEvicting) {
		return n
	}
	after, ready := p.result.After(p.in).Spec.Taints, readiness(p.in.Node)
	n.force = ready != corev1.ConditionTrue && slices.ContainsFunc(after, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
	for _, taint := range after {
		planned := slices.ContainsFunc(p.result.Changes, func(c plan.Change) bool { return c.Key == plan.TaintKey(taint.Key, taint.Effect) })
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
func outOfServiceWarnings(plans []nodePlan) []string {
	var names []string
	for _, p := range plans {
		gets := slices.ContainsFunc(p.result.Changes, func(c plan.Change) bool { return setsEvicting(c) && c.Key.Name == corev1.TaintNodeOutOfService })
		if gets && readiness(p.in.Node) == corev1.ConditionTrue {
			names = append(names, p.in.Node.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s would get %s while Ready: %s. Kubernetes then detaches volumes without waiting for them to be unmounted, and force-deletes terminating Pods once the Node is not Ready",
		phrase.Count(len(names), "Node"), corev1.TaintNodeOutOfService, phrase.Names(names))}
}
