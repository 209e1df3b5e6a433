package dynamiccache

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/labelsync/labelsync/services/internal/kube"
)

const (
	// MaxBytes bounds the JSON of the fields that one Query reads, over all its objects.
	MaxBytes = 32 << 20
	// objectOverhead is counted for each object as well, and so bounds their number.
	objectOverhead = 256
	// A Query that was over its limit lists everything to find out whether it still is.
	overLimitRetry = 5 * time.Minute
)

// Query is the objects and fields that one follower reads.
type Query struct {
	Scope
	Selector labels.Selector
	// Paths lead to the fields. The name and namespace are always there.
	Paths [][]string
}

// Changes has the content of each object that is new or differs in a field of
// the Query, and nil for each that is gone. The content is shared, and must not be changed.
type Changes map[cache.ObjectName]map[string]any

// Handler is called with what has changed since its last call without an error.
// After an error, the objects are unknown until a call without one.
type Handler func(Changes, error)

// follower works at its own pace, so a slow Handler delays no other.
type follower struct {
	Query
	fields   Fields
	handle   Handler
	informer atomic.Pointer[informer]
	// pending has the objects that may have changed.
	pending *workqueue.Typed[cache.ObjectName]
	// tooLarge is set by a meter.
	tooLarge atomic.Bool

	// What follows is for Follow's goroutine. synced is the cache of the last call, unless that had an error.
	synced *kube.Cache[*object]
	known  map[cache.ObjectName]summary
	bytes  int
}

// summary stands for the fields of one object. It is zero for none.
type summary struct {
	hash  uint64
	bytes int
}

var seed = maphash.MakeSeed()

// Follow calls handle, one call at a time, until ctx ends. The first call comes when the first read has succeeded or failed.
func (f *Factory) Follow(ctx context.Context, query Query, handle Handler) {
	paths := append(identityPaths(query.Selector), query.Paths...)
	fo := &follower{
		Query: query, fields: FieldsOf(paths...), handle: handle,
		pending: workqueue.NewTyped[cache.ObjectName](), known: map[cache.ObjectName]summary{},
	}
	context.AfterFunc(ctx, fo.pending.ShutDown)
	for {
		unsubscribe := f.subscribe(fo)
		for going := true; going; {
			names, open := takeAll(ctx, fo.pending)
			going = open && fo.sync(ctx, names)
		}
		// Leaving lets the watch drop the fields that only this Query reads.
		unsubscribe()
		select {
		case <-ctx.Done():
			return
		case <-time.After(overLimitRetry):
			fo.synced = nil
			fo.informer.Store(nil)
			fo.tooLarge.Store(false)
		}
	}
}

// identityPaths lead to what names an object, and says whether the selector has it.
func identityPaths(selector labels.Selector) [][]string {
	paths := [][]string{{"metadata", "name"}, {"metadata", "namespace"}}
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		paths = append(paths, []string{"metadata", "labels", requirement.Key()})
	}
	return paths
}

// wake asks for a sync, by a name that no object has.
func (f *follower) wake() { f.pending.Add(cache.ObjectName{}) }

func (f *follower) sync(ctx context.Context, names sets.Set[cache.ObjectName]) (withinLimit bool) {
	source := f.informer.Load()
	if f.tooLarge.Load() {
		f.handle(nil, f.errOverLimit())
		return false
	}
	if source == nil {
		return true
	}
	objects, resource, err := source.current()
	if err != nil {
		// While the watch lists again for another follower's fields, what is known stands.
		if f.synced = nil; !kube.IsNotSynced(err) {
			f.handle(nil, err)
		}
		return true
	}
	whole := objects != f.synced
	if whole {
		names = sets.KeySet(f.known)
		for _, o := range objects.List() {
			names.Insert(cache.MetaObjectToName(o))
		}
	}
	changes, summaries, bytes := f.compare(objects, names)
	if bytes > MaxBytes {
		f.handle(nil, f.errOverLimit())
		return false
	}
	if whole || changes.deletes() {
		if err := source.confirm(ctx, resource); err != nil {
			f.synced = nil
			f.handle(nil, err)
			time.AfterFunc(retryInterval, f.wake)
			return true
		}
	}
	for name, s := range summaries {
		if f.known[name] = s; s == (summary{}) {
			delete(f.known, name)
		}
	}
	if f.synced, f.bytes = objects, bytes; whole || len(changes) > 0 {
		f.handle(changes, nil)
	}
	return true
}

// compare returns how the named objects differ from what is known, and the size of all with those changes.
func (f *follower) compare(objects *kube.Cache[*object], names sets.Set[cache.ObjectName]) (changes Changes, summaries map[cache.ObjectName]summary, bytes int) {
	changes, summaries, bytes = Changes{}, map[cache.ObjectName]summary{}, f.bytes
	for name := range names {
		var content map[string]any
		var now summary
		if o, found := objects.Get(name.Namespace, name.Name); found {
			if now = f.summarize(o); now != (summary{}) {
				content = o.content
			}
		}
		if before := f.known[name]; before != now {
			changes[name], summaries[name], bytes = content, now, bytes+now.bytes-before.bytes
		}
	}
	return changes, summaries, bytes
}

func (f *follower) errOverLimit() error {
	return fmt.Errorf("the fields that are read of %s are over the limit of %d MiB: read fewer, or give a namespace or selector", f.Scope, MaxBytes>>20)
}

// summarize is zero for an object that the follower does not select.
func (f *follower) summarize(o *object) summary {
	if !f.selects(o) {
		return summary{}
	}
	text, _ := json.Marshal(f.fields.extract(o.content)) // it was decoded from JSON
	return summary{maphash.Bytes(seed, text), len(text) + objectOverhead}
}

func (f *follower) selects(o *object) bool {
	return f.Selector.Empty() || f.Selector.Matches(labels.Set((&unstructured.Unstructured{Object: o.content}).GetLabels()))
}

func (c Changes) deletes() bool {
	for _, content := range c {
		if content == nil {
			return true
		}
	}
	return false
}
