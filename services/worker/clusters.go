package worker

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/services/internal/kube/evictor"
	"github.com/labelsync/labelsync/services/internal/kube/fleet"
	"github.com/labelsync/labelsync/services/internal/kube/writer"
	"github.com/labelsync/labelsync/services/internal/nats/work"
	"github.com/labelsync/labelsync/services/internal/ops/health"
)

const listQueuesEvery = time.Second

// serveAll works on every cluster's queue until ctx ends. In a fleet the queues
// say which clusters there are, so a worker needs no right to list anything.
func (w *worker) serveAll(ctx context.Context, config *rest.Config) error {
	manager, err := fleet.NewManager(w.settings.Fleet, config, w.log, w.serve)
	if err != nil {
		return err
	}
	defer manager.Wait()
	if !w.settings.Fleet.Enabled {
		manager.Set(ctx, []string{fleet.Local})
		return nil
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if w.conn.WaitConnected(ctx) != nil {
			return
		}
		listing, cancel := context.WithTimeout(ctx, openTimeout)
		defer cancel()
		clusters, err := work.FleetClusters(listing, w.conn)
		if ctx.Err() != nil {
			return
		}
		if w.queueHealth.Set(err); err == nil {
			manager.Set(ctx, clusters)
		}
	}, listQueuesEvery)
	return nil
}

// serve gives each cluster slots of its own, so that one that hangs delays no other.
func (w *worker) serve(ctx context.Context, cluster string, config *rest.Config) error {
	nodes, err := writer.New(config)
	if err != nil {
		return err
	}
	pods, err := evictor.New(config)
	if err != nil {
		return err
	}
	h := &handler{worker: w, log: w.log, health: w.queueHealth, cluster: cluster, queue: work.NewQueue(w.conn, cluster), nodes: nodes, pods: pods}
	if cluster != fleet.Local {
		// One cluster's trouble does not make the worker unready.
		h.log = w.log.With("cluster", cluster)
		h.health = health.NewCheck(h.log, "reading the cluster's work queue")
	}
	h.pull(ctx)
	return nil
}
