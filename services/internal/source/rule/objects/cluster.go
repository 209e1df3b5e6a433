package objects

import (
	"context"

	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/kube/dynamiccache"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
)

// ClusterFields is the informers.Spec of the variable cluster.
type ClusterFields Fields

// Cluster is the informer of the variable cluster.
type Cluster interface {
	informers.Informer
	// Get returns the Node's Cluster, or nil outside a fleet.
	Get(node string) (expr.Value, error)
}

// Start implements informers.Spec.
func (f ClusterFields) Start(ctx context.Context, cluster *informers.Cluster) (informers.Informer, error) {
	if cluster.Name == "" {
		return noCluster{}, nil
	}
	query := clusterQuery(cluster.Name, Fields(f))
	return fleetCluster{startTable(ctx, cluster, query), query.Scope}, nil
}

type fleetCluster struct {
	*table
	scope dynamiccache.Scope
}

func (c fleetCluster) Get(node string) (expr.Value, error) {
	object, err := c.get(c.scope.Namespace, c.scope.Name, node)
	if object == nil && err == nil {
		// Null would pass for a cluster outside any fleet.
		err = errClusterGone(c.scope.Namespace + "/" + c.scope.Name)
	}
	return object, err
}

type noCluster struct{}

func (noCluster) HasSynced() bool                { return true }
func (noCluster) Err() error                     { return nil }
func (noCluster) Get(string) (expr.Value, error) { return nil, nil }
