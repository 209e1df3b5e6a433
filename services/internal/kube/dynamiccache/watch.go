package dynamiccache

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/tools/cache"
)

// Followers that come together, as at the start, cost one list.
const gatherTime = 50 * time.Millisecond

// watch keeps one informer running that serves all the followers of a Scope.
type watch struct {
	factory *Factory
	scope   Scope
	stop    context.CancelFunc
	// followers is guarded by factory.mu. changed is raised when one comes or goes.
	followers map[*follower]bool
	changed   signal
}

func (w *watch) run(ctx context.Context) {
	var current *informer
	for w.changed.wait(ctx) {
		time.Sleep(gatherTime)
		w.factory.mu.Lock()
		followers := slices.Collect(maps.Keys(w.followers))
		w.factory.mu.Unlock()
		if len(followers) == 0 {
			return
		}
		if selector, fields := union(followers); current == nil || current.selector != selector || !current.fields.equal(fields) {
			// The old one stops before the new one lists, so that nobody is taken back to an earlier state.
			if current != nil {
				current.stop()
			}
			current = startInformer(ctx, w.factory, w.scope, selector, fields)
		}
		current.serve(followers)
	}
}

// union leaves the selector to the API server only if all the followers have the same.
func union(followers []*follower) (selector string, fields Fields) {
	selector = followers[0].Selector.String()
	var paths [][]string
	for _, f := range followers {
		if f.Selector.String() != selector {
			selector = ""
		}
		paths = append(paths, f.fields.Paths()...)
	}
	return selector, FieldsOf(paths...)
}

// serve replaces the followers.
func (i *informer) serve(followers []*follower) {
	i.followers.Store(&followers)
	for _, f := range followers {
		if f.informer.Swap(i) != i {
			f.wake.raise()
		}
	}
}

// notify says that these objects, or the informer's error, may have changed.
func (i *informer) notify(names ...cache.ObjectName) {
	if followers := i.followers.Load(); followers != nil {
		for _, f := range *followers {
			f.enqueue(names...)
		}
	}
}
