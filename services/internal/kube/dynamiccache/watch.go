package dynamiccache

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// Followers that come together, as at the start, cost one list.
const gatherTime = 50 * time.Millisecond

// watch keeps one informer running that serves all the followers of a Scope.
type watch struct {
	factory *Factory
	scope   Scope
	stop    context.CancelFunc
	// followers is guarded by factory.mu. changed gets its one key when one comes or goes.
	followers map[*follower]bool
	changed   *workqueue.Typed[struct{}]
}

func (w *watch) run(ctx context.Context) {
	context.AfterFunc(ctx, w.changed.ShutDown)
	var current *informer
	for {
		if _, open := takeAll(ctx, w.changed); !open {
			return
		}
		time.Sleep(gatherTime)
		w.factory.mu.Lock()
		followers := slices.Collect(maps.Keys(w.followers))
		w.factory.mu.Unlock()
		if len(followers) == 0 {
			return
		}
		if needed := needsOf(followers); current == nil || !current.needs.equal(needed) {
			// The old one stops before the new one lists, so that nobody is taken back to an earlier state.
			if current != nil {
				current.stop()
			}
			current = startInformer(ctx, w.factory, w.scope, needed, followers)
		}
		current.serve(followers)
	}
}

// needs is what some followers read between them.
type needs struct {
	// selectors are by their text.
	selectors map[string]labels.Selector
	// fields are kept of an object that one of them selects, and identity of any other.
	fields, identity Fields
}

func needsOf(followers []*follower) needs {
	n := needs{selectors: map[string]labels.Selector{}}
	var read, identity [][]string
	for _, f := range followers {
		n.selectors[f.Selector.String()] = f.Selector
		read, identity = append(read, f.fields.Paths()...), append(identity, identityPaths(f.Selector)...)
	}
	n.fields, n.identity = FieldsOf(read...), FieldsOf(identity...)
	return n
}

func (n needs) equal(other needs) bool {
	return n.fields.equal(other.fields) && sets.KeySet(n.selectors).Equal(sets.KeySet(other.selectors))
}

// commonSelector is left to the API server. It is empty unless all the followers have the same.
func (n needs) commonSelector() string {
	if texts := slices.Collect(maps.Keys(n.selectors)); len(texts) == 1 {
		return texts[0]
	}
	return ""
}

func (n needs) fieldsFor(objectLabels labels.Set) Fields {
	for _, selector := range n.selectors {
		if selector.Matches(objectLabels) {
			return n.fields
		}
	}
	return n.identity
}

// serve replaces the followers.
func (i *informer) serve(followers []*follower) {
	i.followers.Store(&followers)
	for _, f := range followers {
		if f.informer.Swap(i) != i {
			f.wake()
		}
	}
}

// notify says that the object may have changed.
func (i *informer) notify(name cache.ObjectName) {
	for _, f := range *i.followers.Load() {
		f.pending.Add(name)
	}
}

// wake says that the informer's error may have changed.
func (i *informer) wake() {
	for _, f := range *i.followers.Load() {
		f.wake()
	}
}
