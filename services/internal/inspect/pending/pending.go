// Package pending says why a Pod is Pending. The scheduler's own message names neither the Node nor the taint.
package pending

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// Block is what keeps a Pod off the Node that is easiest to open for it.
type Block struct {
	Node string
	// Pinned means that a volume allows the Pod no other Node.
	Pinned    bool
	Obstacles []Obstacle
}

// Obstacle is a taint or cordon that the Pod does not tolerate.
type Obstacle struct {
	Key plan.Key
	// Owner is zero unless the installation set it.
	Owner plan.SourceID
}

// FindBlock reports whether taints and cordons close every Node that the Pod's affinity and volumes allow.
func FindBlock(pod *corev1.Pod, volumes []*corev1.PersistentVolume, nodes []*corev1.Node, instance string) (_ Block, blocked bool) {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	var blocks []Block
	pinned := false
	for _, node := range nodes {
		if matches, _ := affinity.Match(node); !matches {
			continue
		}
		if slices.ContainsFunc(volumes, func(volume *corev1.PersistentVolume) bool { return !reaches(node, volume) }) {
			pinned = true
			continue
		}
		obstacles := obstaclesOn(node, pod, instance)
		if len(obstacles) == 0 {
			return Block{}, false
		}
		blocks = append(blocks, Block{Node: node.Name, Obstacles: obstacles})
	}
	if len(blocks) == 0 {
		return Block{}, false
	}
	easiest := slices.MinFunc(blocks, func(a, b Block) int {
		return cmp.Or(slices.Compare(a.effort(), b.effort()), cmp.Compare(a.Node, b.Node))
	})
	easiest.Pinned = pinned && len(blocks) == 1
	return easiest, true
}

// effort counts the obstacles, worst kind first: a Node that is unwell, what others set, and any.
func (b Block) effort() []int {
	unwell, foreign := 0, 0
	for _, obstacle := range b.Obstacles {
		switch {
		case obstacle.Owner != plan.SourceID{}:
		case strings.HasPrefix(obstacle.Key.Name, "node.kubernetes.io/"):
			unwell++
		default:
			foreign++
		}
	}
	return []int{unwell, foreign, len(b.Obstacles)}
}

func reaches(node *corev1.Node, volume *corev1.PersistentVolume) bool {
	affinity := volume.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil {
		return true
	}
	matches, _ := scheduling.MatchNodeSelectorTerms(node, affinity.Required)
	return matches
}

func obstaclesOn(node *corev1.Node, pod *corev1.Pod, instance string) (obstacles []Obstacle) {
	owners := plan.ReadRecord(node, instance, "").Owners()
	add := func(key plan.Key, taint corev1.Taint) {
		if !scheduling.TolerationsTolerateTaint(klog.Background(), pod.Spec.Tolerations, &taint, true) {
			obstacles = append(obstacles, Obstacle{key, owners[key]})
		}
	}
	for _, taint := range node.Spec.Taints {
		// Kubernetes's taint for a cordon comes and goes with the cordon.
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != corev1.TaintNodeUnschedulable {
			add(plan.TaintKey(taint.Key, taint.Effect), taint)
		}
	}
	if node.Spec.Unschedulable {
		add(plan.CordonKey(), corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return obstacles
}

// Reason is what the scheduler or the kubelet says.
func Reason(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return cmp.Or(condition.Message, condition.Reason)
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": ")
		}
	}
	return "no cause is given yet"
}
