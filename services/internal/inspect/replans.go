package inspect

import (
	"sync"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// replans stands in for the watcher's queue in a simulation, since under a rule with pick one Node's plan can change
// another's. It lists the Nodes that a rule asks for, and those that have not been gathered at all. The zero value is empty.
type replans struct {
	mu sync.Mutex
	// due is false for a Node that has been gathered since it was asked for.
	due map[string]bool
}

func (r *replans) add(node string, by plan.SourceID, _ source.Urgency) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.due == nil {
		r.due = map[string]bool{}
	}
	if _, known := r.due[node]; by.Kind == plan.Rule || !known {
		r.due[node] = true
	}
}

// begin comes before the Node is gathered.
func (r *replans) begin(node string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.due[node] {
		r.due[node] = false
	}
}

func (r *replans) list() (nodes []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for node, due := range r.due {
		if due {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
