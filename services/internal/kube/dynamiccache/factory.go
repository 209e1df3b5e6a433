// Package dynamiccache follows objects of any kind but Secrets. Those who read the
// same Scope share one watch, which keeps only the fields that some of them read.
package dynamiccache

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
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
		w = &watch{factory: f, scope: fo.Scope, stop: stop, followers: map[*follower]bool{}, changed: newSignal()}
		f.watches[fo.Scope] = w
		go w.run(ctx)
	}
	w.followers[fo] = true
	w.changed.raise()
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(w.followers, fo)
		if w.changed.raise(); len(w.followers) == 0 {
			w.stop()
			delete(f.watches, fo.Scope)
		}
	}
}

// signal wakes one goroutine, once for any number of calls.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait reports false once ctx has ended.
func (s signal) wait(ctx context.Context) bool {
	select {
	case <-s:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
