package objects

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/kube/dynamiccache"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
)

// table holds objects of the management cluster that Nodes look up by name.
type table struct {
	*health
	readers readers[cache.ObjectName]

	mu       sync.RWMutex
	contents dynamiccache.Changes
}

func startTable(ctx context.Context, cluster *informers.Cluster, query dynamiccache.Query) *table {
	t := &table{health: newHealth(ctx, query.Scope, cluster.Replan.All), contents: dynamiccache.Changes{}}
	go cluster.Management.Follow(ctx, query, func(changes dynamiccache.Changes, err error) {
		nodes := sets.New[string]()
		t.mu.Lock()
		for name, content := range changes {
			if t.contents[name] = content; content == nil {
				delete(t.contents, name)
			}
			t.readers.take(name, nodes)
		}
		t.mu.Unlock()
		if !t.set(err) {
			replan(cluster, nodes, len(changes))
		}
	})
	return t
}

// get returns nil for an object that does not exist. The Node is planned again when the answer changes.
func (t *table) get(namespace, name, node string) (expr.Value, error) {
	if err := t.Err(); err != nil {
		return nil, err
	}
	key := cache.NewObjectName(namespace, name)
	t.mu.RLock()
	defer t.mu.RUnlock()
	t.readers.add(key, node)
	if content, found := t.contents[key]; found {
		return content, nil
	}
	return nil, nil
}

// Forget implements informers.Forgetter.
func (t *table) Forget(node string) { t.readers.forget(node) }
