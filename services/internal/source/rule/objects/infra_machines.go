package objects

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/kube/dynamiccache"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
)

// InfraMachineFields is the informers.Spec of the variable infraMachine.
type InfraMachineFields Fields

// InfraMachines reads each kind from its first use, as only Machines say which kinds there are.
type InfraMachines struct {
	ctx     context.Context
	cluster *informers.Cluster
	fields  Fields

	mu     sync.Mutex
	tables map[kindKey]*kindTable
}

type kindKey struct {
	kind      schema.GroupKind
	namespace string
}

type kindTable struct {
	*table
	scope dynamiccache.Scope
	stop  context.CancelFunc
}

// Start implements informers.Spec.
func (f InfraMachineFields) Start(ctx context.Context, cluster *informers.Cluster) (informers.Informer, error) {
	return &InfraMachines{ctx: ctx, cluster: cluster, fields: Fields(f), tables: map[kindKey]*kindTable{}}, nil
}

// HasSynced is true, and Err nil: Get speaks for each kind apart.
func (*InfraMachines) HasSynced() bool { return true }

// Err implements informers.Informer.
func (*InfraMachines) Err() error { return nil }

// Get returns the one object in scope, or nil if it does not exist.
func (m *InfraMachines) Get(scope dynamiccache.Scope, node string) (expr.Value, error) {
	return m.tableOf(dynamiccache.Scope{Kind: scope.Kind, Namespace: scope.Namespace}).get(scope.Namespace, scope.Name, node)
}

// tableOf replaces the table of a kind whose provider has moved on to another version.
func (m *InfraMachines) tableOf(scope dynamiccache.Scope) *table {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := kindKey{scope.Kind.GroupKind(), scope.Namespace}
	t := m.tables[key]
	if t != nil && t.scope == scope {
		return t.table
	}
	if t != nil {
		t.stop()
	}
	ctx, stop := context.WithCancel(m.ctx)
	t = &kindTable{startTable(ctx, m.cluster, dynamiccache.Query{Scope: scope, Selector: labels.Everything(), Paths: m.fields.paths()}), scope, stop}
	m.tables[key] = t
	return t.table
}

// Forget implements informers.Forgetter.
func (m *InfraMachines) Forget(node string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.tables {
		t.Forget(node)
	}
}
