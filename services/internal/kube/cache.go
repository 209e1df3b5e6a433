package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Object is the trimmed form of a cached object: a pointer to a struct that embeds metav1.ObjectMeta.
type Object interface {
	comparable
	metav1.Object
}

// CacheOptions describe what to cache. Raw is the type that List and Watch yield.
type CacheOptions[Raw runtime.Object, T Object] struct {
	// What names the objects in messages, such as "Machines".
	What    string
	Example Raw
	List    func(context.Context, metav1.ListOptions) (runtime.Object, error)
	Watch   func(context.Context, metav1.ListOptions) (watch.Interface, error)
	// Trim keeps what is needed, with name, namespace and resourceVersion. It
	// may change and return its argument, and may be called again on the result.
	Trim    func(Raw) T
	Indexes map[string]func(T) []string
	// OnChange gets a nil before for a new object, and a nil after for a deleted
	// one. Calls are in order, and the cache already holds this state or a later one.
	OnChange func(before, after T, initial bool)
	// OnHealth is called whenever Err changes.
	OnHealth func()
	// OnList is called before each read of everything. It may be nil.
	OnList func()
}

// Client is the part of a typed or dynamic client that a cache reads from.
type Client[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// ListWatch returns the List and Watch of CacheOptions. The API server applies the label and field selectors of only.
func ListWatch[List runtime.Object](client Client[List], only metav1.ListOptions) (cache.ListWithContextFunc, cache.WatchFuncWithContext) {
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = only.LabelSelector, only.FieldSelector
		return options
	}
	return func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, narrow(o))
		},
		func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, narrow(o))
		}
}

// Cache is an informer that starts from a consistent read and knows when it cannot be trusted.
type Cache[T Object] struct {
	indexer  cache.Indexer
	what     string
	onHealth func()

	mu      sync.Mutex
	synced  bool
	failure error
}

// StartCache fills a cache in the background and keeps it current until ctx ends.
func StartCache[Raw runtime.Object, T Object](ctx context.Context, options CacheOptions[Raw, T]) *Cache[T] {
	c, run := NewCache(options)
	go run(ctx)
	return c
}

// NewCache is StartCache in two steps, for callbacks that need the cache itself. run blocks until ctx ends.
func NewCache[Raw runtime.Object, T Object](options CacheOptions[Raw, T]) (c *Cache[T], run func(context.Context)) {
	c = &Cache[T]{what: options.What, onHealth: options.OnHealth}
	indexers := cache.Indexers{}
	for name, index := range options.Indexes {
		indexers[name] = func(object any) ([]string, error) { return index(as[T](object)), nil }
	}
	reader := &retryingReader{list: options.List, watch: options.Watch, report: c.setFailure, onList: options.OnList}
	informer := cache.NewSharedIndexInformerWithOptions(reader.listWatch(), options.Example,
		cache.SharedIndexInformerOptions{Indexers: indexers, ObjectDescription: options.What})
	c.indexer = informer.GetIndexer()
	reader.stored = c.indexer.LastStoreSyncResourceVersion

	// These calls fail only on an informer that has started.
	_ = informer.SetTransform(func(object any) (any, error) {
		if raw, isRaw := object.(Raw); isRaw {
			return options.Trim(raw), nil
		}
		return object, nil
	})
	// The reader has reported the failure already.
	_ = informer.SetWatchErrorHandlerWithContext(func(context.Context, *cache.Reflector, error) {})
	handled, _ := informer.AddEventHandler(handler(options.OnChange))

	return c, func(ctx context.Context) {
		go func() {
			if cache.WaitFor(ctx, "", handled.HasSyncedChecker()) {
				c.update(func() { c.synced = true })
			}
		}()
		informer.RunWithContext(ctx)
	}
}

func handler[T Object](onChange func(before, after T, initial bool)) cache.ResourceEventHandler {
	if onChange == nil {
		return cache.ResourceEventHandlerFuncs{}
	}
	var none T
	return cache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(object any, initial bool) { onChange(none, as[T](object), initial) },
		UpdateFunc: func(before, after any) { onChange(as[T](before), as[T](after), false) },
		DeleteFunc: func(object any) {
			if tombstone, missed := object.(cache.DeletedFinalStateUnknown); missed {
				object = tombstone.Obj
			}
			if before := as[T](object); before != none {
				onChange(before, none, false)
			}
		},
	}
}

func as[T Object](object any) T {
	typed, _ := object.(T)
	return typed
}

// NotSyncedError is a cache's Err until its first read has ended.
type NotSyncedError struct{ What string }

func (e NotSyncedError) Error() string { return e.What + " have not been read yet" }

// IsNotSynced reports whether err only says that a first read has not ended, which is no fault.
func IsNotSynced(err error) bool {
	_, is := errors.AsType[NotSyncedError](err)
	return is
}

// Err says why the cache may be incomplete or stale, or returns nil. Absence
// from a cache with an error proves nothing.
func (c *Cache[T]) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.errLocked()
}

func (c *Cache[T]) errLocked() error {
	switch {
	case c.failure != nil:
		return fmt.Errorf("reading %s: %w", c.what, c.failure)
	case !c.synced:
		return NotSyncedError{c.what}
	}
	return nil
}

// HasSynced reports whether the first read has succeeded or failed.
func (c *Cache[T]) HasSynced() bool { return !IsNotSynced(c.Err()) }

// setFailure keeps the first error of an outage: later ones differ in detail
// only, and each new text would be reported as a new cause.
func (c *Cache[T]) setFailure(err error) {
	c.update(func() {
		if err == nil || c.failure == nil {
			c.failure = err
		}
	})
}

func (c *Cache[T]) update(change func()) {
	c.mu.Lock()
	before := fmt.Sprint(c.errLocked())
	change()
	changed := fmt.Sprint(c.errLocked()) != before
	c.mu.Unlock()
	if changed && c.onHealth != nil {
		c.onHealth()
	}
}

// Get returns the object with that name. Cluster-scoped objects have an empty namespace.
func (c *Cache[T]) Get(namespace, name string) (T, bool) {
	object, found, _ := c.indexer.GetByKey(cache.NewObjectName(namespace, name).String())
	return as[T](object), found
}

// List returns every object, in no order.
func (c *Cache[T]) List() []T { return typed[T](c.indexer.List()) }

// ByIndex returns the objects that the named index files under value.
func (c *Cache[T]) ByIndex(index, value string) []T {
	objects, err := c.indexer.ByIndex(index, value)
	if err != nil {
		panic(err) // an index that was never declared
	}
	return typed[T](objects)
}

// IndexValues returns the values under which the named index files any object, in no order.
func (c *Cache[T]) IndexValues(index string) []string { return c.indexer.ListIndexFuncValues(index) }

func typed[T Object](objects []any) []T {
	result := make([]T, len(objects))
	for i, object := range objects {
		result[i] = as[T](object)
	}
	return result
}
