package fleet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/labelsync/labelsync/services/internal/kube"
)

// ClusterLister lists the clusters to serve.
type ClusterLister struct {
	settings Settings
	changed  workqueue.TypedDelayingInterface[struct{}]
	// cache is nil outside a fleet.
	cache *kube.CustomCache[*metav1.ObjectMeta]

	mu sync.Mutex
	// objects outlive their Cluster until Forget, or rules would stop matching just before it is dropped.
	objects map[string]metav1.ObjectMeta
}

// StartClusterLister follows the Cluster objects of a fleet until ctx ends.
func StartClusterLister(ctx context.Context, s Settings, config *rest.Config) (*ClusterLister, error) {
	l := &ClusterLister{settings: s, changed: workqueue.NewTypedDelayingQueue[struct{}](), objects: map[string]metav1.ObjectMeta{}}
	if !s.Enabled {
		return l, nil
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	var run func(context.Context)
	l.cache, run = kube.NewCustomCache(client, kube.CustomOptions[*metav1.ObjectMeta]{
		What: "Clusters", Resource: schema.GroupResource{Group: "cluster.x-k8s.io", Resource: "clusters"},
		Versions: func(*kube.CRD) []string { return []string{"v1beta2", "v1beta1"} },
		Trim: func(raw *unstructured.Unstructured) *metav1.ObjectMeta {
			return &metav1.ObjectMeta{
				Namespace: raw.GetNamespace(), Name: raw.GetName(), ResourceVersion: raw.GetResourceVersion(), Labels: raw.GetLabels(),
				UID: raw.GetUID(), CreationTimestamp: raw.GetCreationTimestamp(),
			}
		},
		OnChange: func(_, _ *metav1.ObjectMeta, _ bool) { l.notify() },
		OnHealth: l.notify,
	})
	go run(ctx)
	return l, nil
}

func (l *ClusterLister) notify() { l.changed.Add(struct{}{}) }

// Run calls handle at once, whenever Refresh may have news, and at least once in each period, until ctx ends.
func (l *ClusterLister) Run(ctx context.Context, period time.Duration, handle func()) {
	context.AfterFunc(ctx, l.changed.ShutDown)
	l.notify()
	for {
		key, shutdown := l.changed.Get()
		if shutdown || ctx.Err() != nil {
			return
		}
		handle()
		l.changed.AddAfter(key, period)
		l.changed.Done(key)
	}
}

// Changes are the clusters that differ from the last Refresh that had them.
type Changes struct {
	Relabelled []string
	// Replaced clusters were deleted and created again.
	Replaced []string
}

// Refresh returns the clusters in order. After an error, nothing is known to have come or gone.
func (l *ClusterLister) Refresh() (clusters []string, changes Changes, err error) {
	if l.cache == nil {
		return []string{Local}, Changes{}, nil
	}
	cache, err := l.cache.Current()
	if err != nil {
		return nil, Changes{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, cluster := range cache.List() {
		name := cluster.Namespace + "/" + cluster.Name
		if !l.settings.Covers(name) {
			continue
		}
		switch before, known := l.objects[name]; {
		case known && before.UID != cluster.UID:
			changes.Replaced = append(changes.Replaced, name)
		case !maps.Equal(before.Labels, cluster.Labels):
			changes.Relabelled = append(changes.Relabelled, name)
		}
		clusters, l.objects[name] = append(clusters, name), *cluster
	}
	slices.Sort(clusters)
	return clusters, changes, nil
}

// Object is the Cluster at the last Refresh that had it. It is zero outside a fleet.
func (l *ClusterLister) Object(cluster string) metav1.ObjectMeta {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.objects[cluster]
}

// Forget drops the object of a cluster that is no longer served.
func (l *ClusterLister) Forget(cluster string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.objects, cluster)
}
