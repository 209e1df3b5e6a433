// Package dynamiccache follows objects of any kind but Secrets. Those who read the
// same Scope share one watch, which keeps only the fields that some of them read.
package dynamiccache

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
)

// Scope is what one watch covers. RBAC can limit a right to a namespace or a name, so
// a wider watch for two scopes could be refused for want of a right that only one needs.
type Scope struct {
	Kind schema.GroupVersionKind
	// Namespace and Name are empty for all.
	Namespace, Name string
}

// String names the objects in messages.
func (s Scope) String() string {
	text := s.Kind.Kind + " objects"
	if s.Name != "" {
		text += " named " + s.Name
	}
	if s.Namespace != "" {
		text += " in " + s.Namespace
	}
	return text
}

// Factory runs the watches on one API server, each only while it is followed.
type Factory struct {
	discovery rest.Interface
	dynamic   dynamic.Interface
	metadata  metadata.Interface

	// mu also guards the followers of each watch.
	mu      sync.Mutex
	watches map[Scope]*watch
}

// NewFactory makes no request.
func NewFactory(config *rest.Config) (*Factory, error) {
	// A deprecated version would be logged with every request.
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	f := &Factory{watches: map[Scope]*watch{}}
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err == nil {
		f.discovery = kinds.RESTClient()
		f.dynamic, err = dynamic.NewForConfig(config)
	}
	if err == nil {
		f.metadata, err = metadata.NewForConfig(config)
	}
	if err != nil {
		return nil, fmt.Errorf("making a client for objects: %w", err)
	}
	return f, nil
}

func (f *Factory) subscribe(fo *follower) (unsubscribe func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w := f.watches[fo.Scope]
	if w == nil {
		// The watch outlives the follower that began it.
		ctx, stop := context.WithCancel(context.Background())
		w = &watch{factory: f, scope: fo.Scope, stop: stop, followers: map[*follower]bool{}, changed: workqueue.NewTyped[struct{}]()}
		f.watches[fo.Scope] = w
		go w.run(ctx)
	}
	w.followers[fo] = true
	w.changed.Add(struct{}{})
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(w.followers, fo)
		if w.changed.Add(struct{}{}); len(w.followers) == 0 {
			w.stop()
			delete(f.watches, fo.Scope)
		}
	}
}

// takeAll waits for an item, and returns all that are queued. The queue must shut down when ctx ends.
func takeAll[T comparable](ctx context.Context, queue *workqueue.Typed[T]) (items sets.Set[T], open bool) {
	items = sets.New[T]()
	for len(items) == 0 || queue.Len() > 0 {
		item, shutDown := queue.Get()
		if shutDown || ctx.Err() != nil {
			return nil, false
		}
		queue.Done(item)
		items.Insert(item)
	}
	return items, true
}
