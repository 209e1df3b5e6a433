package watcher

import (
	"context"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/services/internal/kube/report"
	"github.com/labelsync/labelsync/services/internal/nats/work"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner"
	"github.com/labelsync/labelsync/services/internal/source"
)

// planners is how many Nodes of one cluster are planned and published at once.
const planners = 8

// cluster drives the Nodes of one cluster during one term.
type cluster struct {
	*watcher
	name string
	log  *slog.Logger
	// inputs may be used once open is set.
	planner *planner.Cluster
	open    atomic.Bool
	// stopped means that nothing plans its Nodes any more. Its ledger still tells of the grants that are out.
	stopped  atomic.Bool
	reading  *health.Check
	planning *planQueue
	reporter *report.Reporter
	queue    *work.Queue
	link     *queueLink
	// Retries have seats of their own, so that failing Nodes delay no others.
	inflight, retries *inflightLimiter

	mu    sync.Mutex
	nodes map[string]*nodeState
}

// nodeState is what the watcher remembers about one Node object.
type nodeState struct {
	uid types.UID

	mu       sync.Mutex
	delivery delivery
	fights   fights
	loops    loops
	// notes are those of the latest plan, all of which have been reported.
	notes []standingNote
}

// standingNote is a note that has been reported.
type standingNote struct {
	plan.Note
	since time.Time
}

// serve drives one cluster until ctx ends.
func (t *term) serve(ctx context.Context, name string, config *rest.Config) error {
	log := t.log
	if name != "" {
		log = log.With("cluster", name)
	}
	c := &cluster{
		watcher: t.watcher, name: name, log: log, planning: newPlanQueue(max(1, runtime.GOMAXPROCS(0)/2)), queue: work.NewQueue(t.conn, name), link: newQueueLink(log),
		reading: health.NewCheck(log, "watching Nodes"), nodes: map[string]*nodeState{},
	}
	defer c.stopped.Store(true)
	defer c.planning.shutDown()
	wake := func(node string, by plan.SourceID) { c.planning.add(node, by, source.Resumed) }
	c.inflight, c.retries = newInflightLimiter(sharedSeats, urgentSeats, wake), newInflightLimiter(retrySeats, 0, wake)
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
	if err := c.queue.Outcomes(ctx, c.answered); err != nil {
		return err
	}
	grants := t.grantStore(name, log)
	t.clusters.put(c)
	if t.forgetPredecessor(ctx, c) != nil {
		return ctx.Err()
	}
	target := planner.Target{
		Name: name, Config: config, Labels: func() map[string]string { return t.lister.Object(name).Labels },
		Replan: c.replan, Superseded: c.superseded, OnNodesHealth: c.reading.Set,
	}
	if !t.settings.DryRun {
		target.Grants = grants
	}
	if c.planner, err = t.sources.Open(ctx, target); err != nil {
		return err
	}
	c.open.Store(true)
	defer t.metrics.track(c)()
	log.Info("planning", "nodes", len(c.planner.Nodes().List()))
	for range planners {
		running.Go(func() { c.planAll(ctx) })
	}
	<-ctx.Done()
	c.planning.shutDown()
	return nil
}

func (c *cluster) planAll(ctx context.Context) {
	for {
		name, requests, open := c.planning.get()
		if !open || ctx.Err() != nil {
			return
		}
		c.reconcile(ctx, name, requests)
		c.planning.done(name)
	}
}

func (c *cluster) states() map[string]*nodeState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.nodes)
}

func (c *cluster) state(name string) *nodeState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[name]
}

// stateOf starts afresh for a new Node object.
func (c *cluster) stateOf(node *corev1.Node) *nodeState {
	state := c.state(node.Name)
	if state != nil && state.uid == node.UID {
		return state
	}
	c.forget(node.Name)
	state = &nodeState{uid: node.UID}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[node.Name] = state
	return state
}

func (c *cluster) forget(name string) {
	c.mu.Lock()
	_, known := c.nodes[name]
	delete(c.nodes, name)
	c.mu.Unlock()
	if known {
		c.releaseSeats(name)
		c.planning.schedule(name)
		c.planner.Gone(name)
	}
}

func (c *cluster) releaseSeats(name string) {
	c.inflight.release(name)
	c.retries.release(name)
}

// superseded reports whether the work queue may hold an event for the Node that is no longer wanted.
func (c *cluster) superseded(name string) bool {
	state := c.state(name)
	if state == nil {
		return !c.link.cleared.Load()
	}
	state.mu.Lock()
	defer state.mu.Unlock()
	return !c.link.cleared.Load() || state.delivery.superseded()
}

// replan charges the plan that follows a write to the sources that asked for the write.
func (c *cluster) replan(name string, by plan.SourceID, urgency source.Urgency) {
	var askers []request
	if state := c.state(name); state != nil && urgency == source.Resumed {
		state.mu.Lock()
		askers = slices.Clone(state.delivery.requests)
		state.mu.Unlock()
	}
	if len(askers) == 0 {
		askers = []request{{source: by}}
	}
	for _, asker := range askers {
		c.planning.add(name, asker.source, urgency)
	}
}
