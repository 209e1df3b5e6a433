package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// An API server answers 404 for a moment after it calls a CRD established.
const servingDelay = 5 * time.Second

// CustomOptions describe custom resources to cache. The fields that CacheOptions also has mean the same.
type CustomOptions[T Object] struct {
	What     string
	Resource schema.GroupResource
	// Namespace is empty for all namespaces, and for cluster-scoped kinds.
	Namespace string
	// Versions lists the versions that Trim understands, best first.
	Versions func(*CRD) []string
	Trim     func(*unstructured.Unstructured) T
	Indexes  map[string]func(T) []string
	OnChange func(before, after T, initial bool)
	// OnHealth is called whenever the result of Current may have changed. It is required.
	OnHealth func()
}

// CustomCache caches the objects of a CRD that may come, go, or change its versions at any time.
type CustomCache[T Object] struct {
	// CRD is the definition that the cache follows.
	CRD     *CRDWatch
	client  dynamic.Interface
	options CustomOptions[T]

	mu     sync.Mutex
	ctx    context.Context
	active *versionCache[T]
}

// versionCache is the cache for one version of one CRD object.
type versionCache[T Object] struct {
	crd     types.UID
	version string
	since   time.Time
	cache   *Cache[T]
	stop    context.CancelFunc
}

// NewCustomCache prepares a cache. run fills it, and blocks until ctx ends.
func NewCustomCache[T Object](client dynamic.Interface, options CustomOptions[T]) (c *CustomCache[T], run func(context.Context)) {
	c = &CustomCache[T]{client: client, options: options}
	var watchCRD func(context.Context)
	c.CRD, watchCRD = newCRDWatch(client, options.Resource.String(), func() {
		c.followCRD()
		c.options.OnHealth()
	})
	return c, func(ctx context.Context) {
		c.ctx = ctx
		watchCRD(ctx)
	}
}

func (c *CustomCache[T]) wanted() (crd types.UID, version string, err error) {
	definition, err := c.CRD.Get()
	if err != nil {
		return "", "", err
	}
	understood := c.options.Versions(definition)
	for _, version := range understood {
		if slices.Contains(definition.Served, version) {
			return definition.UID, version, nil
		}
	}
	return "", "", fmt.Errorf("the CRD %s serves %q: expected %s", definition.Name, definition.Served, strings.Join(understood, " or "))
}

// Version is the one in which the objects are read.
func (c *CustomCache[T]) Version() (string, error) {
	_, version, err := c.wanted()
	return version, err
}

func (c *CustomCache[T]) followCRD() {
	c.mu.Lock()
	defer c.mu.Unlock()
	crd, version, err := c.wanted()
	if err != nil && c.CRD.cache.Err() != nil {
		return // nothing is known to have changed, and a new list would be costly
	}
	if c.active != nil && (c.active.crd != crd || c.active.version != version) {
		c.active.stop()
		c.active = nil
	}
	if c.active != nil || err != nil {
		return
	}
	objects := c.client.Resource(c.options.Resource.WithVersion(version)).Namespace(c.options.Namespace)
	ctx, stop := context.WithCancel(c.ctx)
	c.active = &versionCache[T]{crd: crd, version: version, since: time.Now(), stop: stop}
	c.active.cache = StartCache(ctx, CacheOptions[*unstructured.Unstructured, T]{
		What:    c.options.What,
		Example: &unstructured.Unstructured{},
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			page, err := objects.List(ctx, options)
			if err != nil {
				return nil, err
			}
			// Every page is held until the last has come, and only then trimmed.
			for i := range page.Items {
				page.Items[i].SetManagedFields(nil)
			}
			return page, nil
		},
		Watch:    objects.Watch,
		Trim:     c.options.Trim,
		Indexes:  c.options.Indexes,
		OnChange: c.options.OnChange,
		OnHealth: func() {
			c.options.OnHealth()
			c.reportLasting404(ctx)
		},
	})
}

// reportLasting404 tells the owner when Current stops taking a 404 for a slow start.
func (c *CustomCache[T]) reportLasting404(ctx context.Context) {
	if _, err := c.Current(); IsNotSynced(err) {
		time.AfterFunc(servingDelay, func() {
			if _, err := c.Current(); ctx.Err() == nil && apierrors.IsNotFound(err) {
				c.options.OnHealth()
			}
		})
	}
}

// Current returns the cache if it is complete and current. Otherwise the error
// is ErrCRDAbsent, ErrCRDDeleted, a NotSyncedError, or why the CRD or its
// objects cannot be read. Do not keep the result.
func (c *CustomCache[T]) Current() (*Cache[T], error) {
	active, err := c.current()
	if err != nil {
		return nil, err
	}
	return active.cache, nil
}

func (c *CustomCache[T]) current() (*versionCache[T], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	crd, version, err := c.wanted()
	if err != nil {
		return nil, err
	}
	if c.active == nil || c.active.crd != crd || c.active.version != version {
		return nil, NotSyncedError{c.options.What}
	}
	err = c.active.cache.Err()
	if apierrors.IsNotFound(err) && time.Since(c.active.since) < servingDelay {
		err = NotSyncedError{c.options.What}
	}
	return c.active, err
}

// HasSynced reports whether the first read has succeeded or failed, or there is nothing to read.
func (c *CustomCache[T]) HasSynced() bool {
	_, err := c.Current()
	return !IsNotSynced(err)
}

// GetLive reads one object from the API server, in the cache's version.
func (c *CustomCache[T]) GetLive(ctx context.Context, namespace, name string) (object T, found bool, err error) {
	active, err := c.current()
	if err != nil {
		return object, false, err
	}
	raw, err := c.client.Resource(c.options.Resource.WithVersion(active.version)).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case err == nil:
		return c.options.Trim(raw), true, nil
	// A 404 without a Status body is about the route, and says nothing of the object.
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
		return object, false, nil
	}
	return object, false, WithoutURL(err)
}
