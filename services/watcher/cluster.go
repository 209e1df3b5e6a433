package watcher

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/services/internal/kube/fleet"
	"github.com/labelsync/labelsync/services/internal/kube/report"
	"github.com/labelsync/labelsync/services/internal/nats/work"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/planner"
	"github.com/labelsync/labelsync/services/internal/planner/ownpods"
)

// cluster connects a reconciler to one cluster and its work queue, during one term.
type cluster struct {
	*watcher
	*reconciler
	name string
	log  *slog.Logger
	// planner may be used once synced is set.
	planner *planner.Cluster
	synced  atomic.Bool
	// stopped means that nothing plans its Nodes any more. Its ledger still tells of the grants that are out.
	stopped     atomic.Bool
	nodesHealth *health.Check
	reporter    *report.Reporter
	work        *work.Queue
}

// serve drives one cluster until ctx ends.
func (t *term) serve(ctx context.Context, name string, config *rest.Config) error {
	log := t.log
	if name != fleet.Local {
		log = log.With("cluster", name)
	}
	c := &cluster{
		watcher: t.watcher, reconciler: newReconciler(t.instance, t.settings.DryRun, newQueueStatus(log), t.metrics.syncSeconds),
		name: name, log: log, work: work.NewQueue(t.conn, name), nodesHealth: health.NewCheck(log, "watching Nodes"),
	}
	c.onFenced = c.reportFence
	defer c.stopped.Store(true)
	defer c.queue.shutDown()
	var err error
	if c.reporter, err = report.New(config, t.instance, log, t.metrics.reports); err != nil {
		return err
	}

	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(func() { c.reporter.Run(ctx) })
	running.Go(func() { c.watchQueue(ctx) })
	if err := c.work.Outcomes(ctx, c.handleOutcome); err != nil {
		return err
	}
	grants := t.grantStore(name, log)
	t.clusters.put(c)
	if t.deletePredecessorData(ctx, c) != nil {
		return ctx.Err()
	}
	target := planner.Target{
		Name: name, Config: config, Labels: func() map[string]string { return t.lister.Object(name).Labels },
		States: &c.states, Replan: c.replan, Superseded: c.superseded, OnNodesHealth: c.nodesHealth.Set,
	}
	target.OwnPods = ownpods.Scope{Namespace: t.settings.Namespace, Selector: t.settings.OwnPods}
	if !t.settings.DryRun {
		target.Grants, target.Places = grants, placeStore{t, name}
	}
	if c.planner, err = t.sources.Open(ctx, target); err != nil {
		return err
	}
	c.inputs, c.publish, c.reportNote, c.yieldBudget = c.planner, c.publishEvent, c.reporter.Report, c.planner.Yield
	if err := c.connectDrainer(ctx, config); err != nil {
		return err
	}
	c.synced.Store(true)
	defer t.metrics.track(c)()
	log.Info("planning", "nodes", len(c.planner.Nodes().List()))
	for range planners {
		running.Go(func() { c.run(ctx) })
	}
	for range drainers {
		running.Go(func() { c.drainer.run(ctx) })
	}
	<-ctx.Done()
	c.drainer.queue.ShutDown()
	c.queue.shutDown()
	return nil
}
