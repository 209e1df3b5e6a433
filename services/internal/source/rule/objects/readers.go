package objects

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
)

// readers notes which Nodes' last plans depended on an object that does not itself say so.
type readers[K comparable] struct {
	mu    sync.Mutex
	nodes map[K]sets.Set[string]
}

func (r *readers[K]) add(object K, node string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.nodes == nil {
		r.nodes = map[K]sets.Set[string]{}
	}
	if r.nodes[object] == nil {
		r.nodes[object] = sets.New[string]()
	}
	r.nodes[object].Insert(node)
}

// take moves the object's Nodes to into. Their next plans add them again.
func (r *readers[K]) take(object K, into sets.Set[string]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for node := range r.nodes[object] {
		into.Insert(node)
	}
	delete(r.nodes, object)
}

func (r *readers[K]) forget(node string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for object, nodes := range r.nodes {
		if nodes.Delete(node).Len() == 0 {
			delete(r.nodes, object)
		}
	}
}

// replan takes a change to some objects as urgent if each concerns one Node.
func replan(cluster *informers.Cluster, nodes sets.Set[string], objects int) {
	urgency := source.Urgent
	if len(nodes) > objects {
		urgency = source.Bulk
	}
	for _, node := range sets.List(nodes) {
		cluster.Plan(node, urgency)
	}
}
