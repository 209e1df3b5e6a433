package objects

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/kube/dynamiccache"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
)

// maxMatches bounds the index of one Join. It is more than the Pods of the largest cluster.
const maxMatches = 200_000

// Join works out once for each version of an object which Nodes it points to. It
// does so apart from planning, where costly expressions would delay other rules.
type Join struct {
	*health
	*index
	programs programs
	cluster  *informers.Cluster

	// mu guards what follows, and is held while expressions run.
	mu                     sync.Mutex
	objectsErr, clusterErr error
	clusterObject          expr.Value
	contents               map[cache.ObjectName]map[string]any
	// dirty are the objects that have changed since the index last did.
	dirty sets.Set[cache.ObjectName]
}

// Start implements informers.Spec.
func (q Query) Start(ctx context.Context, cluster *informers.Cluster) (informers.Informer, error) {
	factory, query, err := q.locate(cluster.Cluster)
	if err != nil {
		return nil, err
	}
	j, err := newJoin(ctx, q, cluster)
	if err != nil {
		return nil, err
	}
	if q.ClusterFields != "" && cluster.Name != "" {
		j.clusterErr = j.objectsErr
		go cluster.Management.Follow(ctx, clusterQuery(cluster.Name, q.ClusterFields), func(changes dynamiccache.Changes, err error) { j.clusterChanged(ctx, changes, err) })
	}
	go factory.Follow(ctx, query, func(changes dynamiccache.Changes, err error) { j.objectsChanged(ctx, changes, err) })
	return j, nil
}

func newJoin(ctx context.Context, q Query, cluster *informers.Cluster) (*Join, error) {
	compiled, err := q.compile()
	j := &Join{
		health: newHealth(ctx, q.Scope, func() { cluster.FailureChanged(); cluster.Replan.All() }), index: newIndex(q, cluster.Nodes), programs: compiled, cluster: cluster,
		contents: map[cache.ObjectName]map[string]any{}, dirty: sets.New[cache.ObjectName](),
	}
	j.objectsErr = j.Err()
	return j, err
}

func (j *Join) objectsChanged(ctx context.Context, changes dynamiccache.Changes, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.objectsErr = err
	for name, content := range changes {
		if j.contents[name] = content; content == nil {
			delete(j.contents, name)
		}
		j.dirty.Insert(name)
	}
	j.update(ctx)
}

func (j *Join) clusterChanged(ctx context.Context, changes dynamiccache.Changes, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, content := range changes {
		if j.clusterObject = nil; content != nil {
			j.clusterObject = content
		}
		j.dirty = j.dirty.Union(sets.KeySet(j.contents))
	}
	if j.clusterErr = err; err == nil && j.clusterObject == nil {
		j.clusterErr = errClusterGone(j.cluster.Name)
	}
	j.update(ctx)
}

func (j *Join) update(ctx context.Context) {
	for _, err := range []error{j.clusterErr, j.objectsErr} {
		if err != nil && !kube.IsNotSynced(err) {
			j.set(err)
			return
		}
	}
	if cmp.Or(j.clusterErr, j.objectsErr) != nil {
		return
	}
	results, room := make(map[cache.ObjectName]result, len(j.dirty)), maxMatches-j.countWithout(j.dirty)
	for name := range j.dirty {
		if ctx.Err() != nil {
			return
		}
		var r result
		if content, exists := j.contents[name]; exists {
			r.matches, r.failure = j.programs.evaluate(name, content, j.clusterObject)
		}
		if len(r.matches) > room {
			r = result{failure: fmt.Errorf("the check is over its limit of %d matches", maxMatches)}
		}
		results[name], room = r, room-len(r.matches)
	}
	j.dirty = sets.New[cache.ObjectName]()
	changed := j.apply(results, len(j.contents))
	if changed.failures {
		j.cluster.FailureChanged()
	}
	// The end of an error plans every Node.
	if j.set(nil) {
		return
	}
	if changed.everyNode {
		j.cluster.Replan.All()
		return
	}
	replan(j.cluster, j.nodesOf(changed), len(results))
}

// Forget implements informers.Forgetter.
func (j *Join) Forget(node string) { j.waiting.forget(node) }
