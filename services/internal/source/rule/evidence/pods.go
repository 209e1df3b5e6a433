package evidence

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// Pod is what a podReady check reads. Of the metadata it keeps identity and the time of creation.
type Pod struct {
	metav1.ObjectMeta
	ReadySince time.Time
	// readyOn is the Node that the Pod vouches for, or empty.
	readyOn string
}

func trimPod(raw *corev1.Pod) *Pod {
	pod := &Pod{ObjectMeta: kube.Identity(raw)}
	pod.CreationTimestamp = raw.CreationTimestamp
	// A kubelet can create a mirror Pod with any labels.
	_, mirror := raw.Annotations[corev1.MirrorPodAnnotationKey]
	ended := raw.Status.Phase == corev1.PodSucceeded || raw.Status.Phase == corev1.PodFailed
	ready := slices.IndexFunc(raw.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	if ready >= 0 && !mirror && !ended && raw.DeletionTimestamp == nil {
		pod.readyOn, pod.ReadySince = raw.Spec.NodeName, raw.Status.Conditions[ready].LastTransitionTime.Time
	}
	return pod
}

func (p *Pod) node() string {
	if p == nil {
		return ""
	}
	return p.readyOn
}

func (w *Watches) watchPods(ctx context.Context, query spec.Query, rules *readers) *kube.Cache[*Pod] {
	replan := w.replanner(rules)
	return startCache(ctx, w.clients.core.Pods(query.Namespace), query.Selector, kube.CacheOptions[*corev1.Pod, *Pod]{
		What: "Pods " + query.String(), Example: &corev1.Pod{}, Trim: trimPod,
		Indexes:  map[string]func(*Pod) []string{byNode: func(pod *Pod) []string { return indexed(pod.readyOn) }},
		OnHealth: w.cluster.Replan.All,
		OnChange: func(before, after *Pod, initial bool) {
			if before == nil || after == nil || before.UID != after.UID || before.readyOn != after.readyOn || !before.ReadySince.Equal(after.ReadySince) {
				replan(initial, before.node(), after.node())
			}
		},
	})
}

// ReadyPods returns the matching Pods that are Ready on a Node of that name.
func (w *Watches) ReadyPods(query spec.Query, node string) ([]*Pod, error) {
	if w.unusable != nil {
		return nil, w.unusable
	}
	cache := w.pods[query].cache
	if err := cache.Err(); err != nil {
		return nil, err
	}
	return cache.ByIndex(byNode, node), nil
}
