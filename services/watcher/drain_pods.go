package watcher

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan/drain"
)

// A first read of a Node's Pods that takes this long is reported.
const podsSyncTimeout = 30 * time.Second

// nodePods implements podWatch.
type nodePods struct {
	cache   *kube.Cache[*corev1.Pod]
	cancel  context.CancelFunc
	overdue time.Time

	mu sync.Mutex
	// initial has the Pods of the first read.
	initial map[types.UID]bool
}

func watchNodePods(ctx context.Context, client corev1client.PodsGetter, node string, onChange func()) *nodePods {
	w := &nodePods{initial: map[types.UID]bool{}, overdue: time.Now().Add(podsSyncTimeout)}
	options := kube.CacheOptions[*corev1.Pod, *corev1.Pod]{What: "the Node's Pods", Example: &corev1.Pod{}, Trim: drain.Trim, OnHealth: onChange}
	options.List, options.Watch = kube.ListWatch(client.Pods(metav1.NamespaceAll), metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	options.OnChange = func(_, after *corev1.Pod, initial bool) {
		if initial {
			w.mu.Lock()
			w.initial[after.UID] = true
			w.mu.Unlock()
		}
		onChange()
	}
	ctx, w.cancel = context.WithCancel(ctx)
	w.cache = kube.StartCache(ctx, options)
	time.AfterFunc(podsSyncTimeout, onChange)
	return w
}

func (w *nodePods) read() (drain.Node, error) {
	err := w.cache.Err()
	if kube.IsNotSynced(err) && !time.Now().Before(w.overdue) {
		err = fmt.Errorf("reading the Node's Pods: no answer in %s", podsSyncTimeout)
	}
	node := drain.Node{Pods: w.cache.List(), Arrived: map[types.UID]bool{}}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, pod := range node.Pods {
		node.Arrived[pod.UID] = !w.initial[pod.UID]
	}
	return node, err
}

func (w *nodePods) stop() { w.cancel() }
