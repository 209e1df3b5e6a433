package dynamiccache

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/labelsync/labelsync/services/internal/kube"
)

const (
	// FirstReadTimeout is how long a read of everything may take before that counts as a failure.
	FirstReadTimeout = 30 * time.Second
	requestTimeout   = 10 * time.Second
	retryInterval    = 2 * time.Second
)

// object is what is cached. Its ObjectMeta holds only the identity.
type object struct {
	metav1.ObjectMeta
	content map[string]any
}

// informer caches some fields of the objects in a Scope, once it has found where they are served.
type informer struct {
	factory   *Factory
	scope     Scope
	needs     needs
	started   time.Time
	stop      context.CancelFunc
	followers atomic.Pointer[[]*follower]

	mu sync.Mutex
	// discoveryErr says why cache is nil.
	discoveryErr error
	cache        *kube.Cache[*object]
	resource     Resource

	// crdMu makes followers that ask together share one request.
	crdMu       sync.Mutex
	hasCRD      bool
	confirmedAt time.Time
}

func startInformer(ctx context.Context, factory *Factory, scope Scope, needed needs, followers []*follower) *informer {
	i := &informer{factory: factory, scope: scope, needs: needed, started: time.Now(), discoveryErr: kube.NotSyncedError{What: scope.String()}}
	ctx, i.stop = context.WithCancel(ctx)
	i.followers.Store(&followers)
	go i.run(ctx)
	return i
}

// run looks the kind up again whenever it stops being served, as when its CRD is deleted or drops a version.
func (i *informer) run(ctx context.Context) {
	defer time.AfterFunc(FirstReadTimeout, i.wake).Stop()
	for ctx.Err() == nil {
		resource, err := i.discover(ctx)
		if err == nil {
			i.read(ctx, resource)
		} else if ctx.Err() == nil {
			i.set(nil, Resource{}, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryInterval):
		}
	}
}

func (i *informer) discover(ctx context.Context) (Resource, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	resource, err := Discover(ctx, i.factory.discovery, i.scope.Kind)
	if err == nil && !resource.Namespaced && i.scope.Namespace != "" {
		err = fmt.Errorf("the kind %s is cluster-scoped, so it cannot be read in the namespace %s", i.scope.Kind.Kind, i.scope.Namespace)
	}
	return resource, err
}

// read returns when ctx ends, or the resource is no longer served.
func (i *informer) read(ctx context.Context, resource Resource) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	only := metav1.ListOptions{LabelSelector: i.needs.commonSelector()}
	if i.scope.Name != "" {
		only.FieldSelector = fields.OneTermEqualSelector("metadata.name", i.scope.Name).String()
	}
	list, watch := kube.ListWatch(i.factory.dynamic.Resource(resource.GroupVersionResource).Namespace(i.scope.Namespace), only)
	gone := func() {
		i.set(nil, Resource{}, errNotServed(i.scope.Kind))
		stop()
	}
	firstRead := newMeter()
	trim := func(raw *unstructured.Unstructured) *object {
		kept := i.trim(raw)
		firstRead.add(kept, *i.followers.Load())
		return kept
	}
	objects, run := kube.NewCache(kube.CacheOptions[*unstructured.Unstructured, *object]{
		What: i.scope.String(), Example: &unstructured.Unstructured{}, Trim: trim,
		List: onNotFound(trimPages(list, trim), gone), Watch: onNotFound(watch, gone),
		OnChange: func(before, after *object, initial bool) {
			if !initial {
				i.notify(cache.MetaObjectToName(cmp.Or(after, before)))
			}
		},
		OnHealth: func() {
			if current, _, err := i.current(); current != nil && err == nil {
				firstRead.stop()
			}
			i.wake()
		},
	})
	i.set(objects, resource, nil)
	run(ctx)
}

func (i *informer) set(objects *kube.Cache[*object], resource Resource, err error) {
	i.mu.Lock()
	i.cache, i.resource, i.discoveryErr = objects, resource, err
	i.mu.Unlock()
	i.wake()
}

type request[T any] = func(context.Context, metav1.ListOptions) (T, error)

func onNotFound[T any](send request[T], notFound func()) request[T] {
	return func(ctx context.Context, options metav1.ListOptions) (T, error) {
		result, err := send(ctx, options)
		if apierrors.IsNotFound(err) {
			notFound()
		}
		return result, err
	}
}

// trimPages saves memory: an informer holds every page until the last has come, and trims only then.
func trimPages(list request[runtime.Object], trim func(*unstructured.Unstructured) *object) request[runtime.Object] {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := list(ctx, options)
		if err != nil {
			return nil, err
		}
		items := page.(*unstructured.UnstructuredList).Items
		for n := range items {
			kept := trim(&items[n])
			items[n].Object = kept.content
			items[n].SetResourceVersion(kept.ResourceVersion)
		}
		return page, nil
	}
}

// trim leaves raw as it is.
func (i *informer) trim(raw *unstructured.Unstructured) *object {
	// With both maps always there, `'key' in object.metadata.labels` is false, not an error.
	metadata := map[string]any{"labels": map[string]any{}, "annotations": map[string]any{}}
	stated, _ := raw.Object["metadata"].(map[string]any)
	maps.Copy(metadata, stated)
	// These change with every write.
	delete(metadata, "managedFields")
	delete(metadata, "resourceVersion")
	content := maps.Clone(raw.Object)
	content["metadata"] = metadata
	return &object{ObjectMeta: kube.Identity(raw), content: i.needs.fieldsFor(raw.GetLabels()).extract(content)}
}

// current returns the cache, and where it reads from, if it is complete and current.
func (i *informer) current() (*kube.Cache[*object], Resource, error) {
	i.mu.Lock()
	objects, resource, err := i.cache, i.resource, i.discoveryErr
	i.mu.Unlock()
	if objects != nil {
		err = objects.Err()
	}
	if kube.IsNotSynced(err) && time.Since(i.started) >= FirstReadTimeout {
		err = fmt.Errorf("%s have not been read after %s", i.scope, FirstReadTimeout)
	}
	return objects, resource, err
}

// confirm returns nil if the objects that the cache lacks now did not go with their CRD.
func (i *informer) confirm(ctx context.Context, resource Resource) error {
	asked := time.Now()
	i.crdMu.Lock()
	defer i.crdMu.Unlock()
	if i.confirmedAt.After(asked) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	began := time.Now()
	exists, err := checkCRD(ctx, i.factory.metadata, resource.GroupResource(), i.hasCRD)
	if err == nil {
		i.hasCRD, i.confirmedAt = i.hasCRD || exists, began
	}
	return err
}
