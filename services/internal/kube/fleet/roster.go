package fleet

import (
	"context"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/services/internal/kube"
)

// Roster lists the clusters to serve.
type Roster struct {
	settings Settings
	// Changed gets a value when Refresh may have news.
	Changed chan struct{}
	// cache is nil outside a fleet.
	cache *kube.CustomCache[*metav1.ObjectMeta]

	mu sync.Mutex
	// objects outlive their Cluster until Forget, or rules would stop matching just before it is let go.
	objects map[string]metav1.ObjectMeta
}

// StartRoster follows the Cluster objects of a fleet until ctx ends.
func StartRoster(ctx context.Context, s Settings, config *rest.Config) (*Roster, error) {
	r := &Roster{settings: s, Changed: make(chan struct{}, 1), objects: map[string]metav1.ObjectMeta{}}
	if !s.Enabled {
		return r, nil
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	var run func(context.Context)
	r.cache, run = kube.NewCustomCache(client, kube.CustomOptions[*metav1.ObjectMeta]{
		What: "Clusters", Resource: schema.GroupResource{Group: "cluster.x-k8s.io", Resource: "clusters"},
		Versions: func(*kube.CRD) []string { return []string{"v1beta2", "v1beta1"} },
		Trim: func(raw *unstructured.Unstructured) *metav1.ObjectMeta {
			return &metav1.ObjectMeta{
				Namespace: raw.GetNamespace(), Name: raw.GetName(), ResourceVersion: raw.GetResourceVersion(), Labels: raw.GetLabels(),
				UID: raw.GetUID(), CreationTimestamp: raw.GetCreationTimestamp(),
			}
		},
		OnChange: func(_, _ *metav1.ObjectMeta, _ bool) { r.notify() },
		OnHealth: r.notify,
	})
	go run(ctx)
	return r, nil
}

func (r *Roster) notify() {
	select {
	case r.Changed <- struct{}{}:
	default:
	}
}

// Changes are the clusters that differ from the last Refresh that had them.
type Changes struct {
	Relabelled []string
	// Replaced clusters were deleted and created again.
	Replaced []string
}

// Refresh returns the clusters in order. After an error, nothing is known to have come or gone.
func (r *Roster) Refresh() (clusters []string, changes Changes, err error) {
	if r.cache == nil {
		return []string{Local}, Changes{}, nil
	}
	cache, err := r.cache.Current()
	if err != nil {
		return nil, Changes{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, cluster := range cache.List() {
		name := cluster.Namespace + "/" + cluster.Name
		if !r.settings.Covers(name) {
			continue
		}
		switch before, known := r.objects[name]; {
		case known && before.UID != cluster.UID:
			changes.Replaced = append(changes.Replaced, name)
		case !maps.Equal(before.Labels, cluster.Labels):
			changes.Relabelled = append(changes.Relabelled, name)
		}
		clusters, r.objects[name] = append(clusters, name), *cluster
	}
	slices.Sort(clusters)
	return clusters, changes, nil
}

// Object is the Cluster at the last Refresh that had it. It is zero outside a fleet.
func (r *Roster) Object(cluster string) metav1.ObjectMeta {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.objects[cluster]
}

// Forget drops the object of a cluster that has been let go.
func (r *Roster) Forget(cluster string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.objects, cluster)
}
