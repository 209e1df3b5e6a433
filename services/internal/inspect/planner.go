package inspect

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

const (
	// openTimeout is far above the time that the largest cluster takes to list.
	openTimeout = 2 * time.Minute
	// sourceTimeout is how long slow sources get after that.
	sourceTimeout = 30 * time.Second
)

// query is one call to Explain or Simulate.
type query struct {
	*Inspector
	installation *Installation
	server       *APIServer
	settings     planner.Settings
	// caveats say what the answer does not take into account.
	caveats     []string
	withoutNATS bool
	// replans is filled only in a simulation.
	replans replans
}

// readOnlyPlanner sees Nodes and their sources as the watcher does.
type readOnlyPlanner struct {
	*planner.Cluster
	sources *planner.Sources
	// openedBy has the settings and the server that it was started with.
	openedBy *query
	conn     *bus.Conn
	natsErr  error
	// nodesErr is not nil once the Nodes could not be read, after which they are not followed.
	nodesErr func() error
	stop     context.CancelFunc
}

// nodePlan is one Node's plan, with its input.
type nodePlan struct {
	in     plan.Input
	result plan.Plan
}

func (i *Inspector) newQuery(ctx context.Context) (q *query, err error) {
	q = &query{Inspector: i, caveats: []string{}}
	if q.installation, err = i.Installation(ctx); err != nil {
		return nil, err
	}
	if q.server, err = i.NodeServer(ctx); err != nil {
		return nil, err
	}
	return q, q.loadSettings(ctx)
}

func (q *query) caveatf(format string, args ...any) {
	q.caveats = append(q.caveats, fmt.Sprintf(format, args...))
}

// loadSettings takes those that the installation published, or else what a watcher started here would use.
func (q *query) loadSettings(ctx context.Context) error {
	published := q.installation.State.Installation
	if q.installation.StateErr != nil {
		q.caveatf("the installation's settings and pauses are unknown: %v", q.installation.StateErr)
	}
	if !q.installation.State.Installed {
		return settings.Load(ctx, &q.settings)
	}
	if published.DryRun {
		q.caveatf("the installation runs with LABELSYNC_DRY_RUN, and will write nothing")
	}
	// The published path is the watcher's. A kubeconfig can run programs, so only the operator may choose one.
	if published.Machines.Kubeconfig != "" {
		if published.Machines.Kubeconfig = strings.TrimSpace(os.Getenv("LABELSYNC_MACHINE_KUBECONFIG")); published.Machines.Kubeconfig == "" {
			published.Machines.Mode = state.MachinesIgnore
			q.caveatf("Machines are unknown, as they are in another cluster: set LABELSYNC_MACHINE_KUBECONFIG to read them")
		}
	}
	q.settings.Machines = published.Machines
	return q.settings.Validate()
}

// openPlanner gives up at the first failure to read Nodes, where a watcher would try for ever.
func (q *query) openPlanner(ctx context.Context, proposal Proposal, replan func(string, plan.SourceID, source.Urgency)) (p *readOnlyPlanner, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			stop()
		}
	}()
	options := planner.Options{
		Instance: q.installation.Instance, Settings: q.settings, Config: q.options.Home.Config, Log: slog.New(slog.DiscardHandler),
		ReadOnly: true, Overlay: proposal.Overlay, NodeBudgets: proposal.NodeBudgets, Claims: proposal.Claims,
		Controls: q.installation.State.Controls, Clock: q.options.Clock,
	}
	p = &readOnlyPlanner{openedBy: q, stop: stop}
	p.conn, p.natsErr = q.options.NATS(ctx)
	options.Bus = p.conn
	defer q.options.OnProgress("Reading Nodes and their sources")()
	if p.sources, err = planner.Start(ctx, options); err != nil {
		return nil, err
	}
	ctx, abort := context.WithCancelCause(ctx)
	timer := time.AfterFunc(openTimeout, func() { abort(fmt.Errorf("no answer in %s", openTimeout)) })
	defer timer.Stop()
	p.nodesErr = ctx.Err
	p.Cluster, err = p.sources.Open(ctx, planner.Target{
		Name: q.options.Cluster, Config: q.server.Config, Labels: func() map[string]string { return q.server.ClusterLabels }, Replan: replan,
		OnNodesHealth: func(err error) {
			if err != nil {
				abort(err)
			}
		},
	})
	if err != nil {
		return nil, fmt.Errorf("the Nodes at %s cannot be read: %w", q.server.Config.Host, cmp.Or(context.Cause(ctx), err))
	}
	return p, nil
}

// sharedPlanner replaces a planner that has failed, or whose settings or connection to NATS are out of date.
func (q *query) sharedPlanner() (_ *readOnlyPlanner, err error) {
	q.plannerMu.Lock()
	defer q.plannerMu.Unlock()
	if p := q.planner; p != nil {
		conn, _ := q.options.NATS(q.ctx)
		if first := p.openedBy; p.nodesErr() == nil && (conn == nil || conn == p.conn) && first.installation.Instance == q.installation.Instance &&
			reflect.DeepEqual(first.settings, q.settings) && maps.Equal(first.server.ClusterLabels, q.server.ClusterLabels) {
			return p, nil
		}
		p.stop()
	}
	q.planner, err = q.openPlanner(q.ctx, Proposal{}, nil)
	return q.planner, err
}

func (q *query) noteMissingNATS(p *readOnlyPlanner) {
	if q.withoutNATS = p.natsErr != nil; q.withoutNATS {
		q.caveatf("claims that are not yet on Nodes are unknown: %s", phrase.FirstLine(p.natsErr))
	}
}

type gatherFunc func(ctx context.Context, name string, now time.Time) (planner.Gathered, bool)

// planNodes goes in order of name, as a budget's room goes to the first. It also plans the Nodes that become due meanwhile.
func (q *query) planNodes(ctx context.Context, gather gatherFunc, names []string) ([]nodePlan, error) {
	now, due := q.options.Clock.Now(), sets.New(names...)
	gathered := make(map[string]planner.Gathered, len(names))
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, sourceTimeout, true, func(context.Context) (bool, error) {
		for _, name := range sets.List(due.Insert(q.replans.list()...)) {
			q.replans.begin(name)
			g, _ := gather(ctx, name, now)
			g.Notes = slices.DeleteFunc(g.Notes, q.inCaveats)
			// A watcher would plan again later, but a question has only this one chance.
			if gathered[name] = g; !g.Provisional {
				due.Delete(name)
			}
		}
		return due.Insert(q.replans.list()...).Len() == 0, nil
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		q.caveatf("the sources of %s did not answer in time, and count as unknown", phrase.Count(len(due), "Node"))
	}
	inOrder := make([]planner.Gathered, 0, len(gathered))
	for _, name := range slices.Sorted(maps.Keys(gathered)) {
		inOrder = append(inOrder, gathered[name])
	}
	return computeAll(inOrder), nil
}

// inCaveats keeps the lack of NATS from being reported again for each Node.
func (q *query) inCaveats(note plan.Note) bool {
	return q.withoutNATS && note.Reason == plan.ReasonSourceUnknown && note.Source == plan.SourceID{Kind: plan.Sender}
}

// computeAll leaves out the Nodes that have gone meanwhile.
func computeAll(gathered []planner.Gathered) []nodePlan {
	gathered = slices.DeleteFunc(gathered, func(g planner.Gathered) bool { return g.Input.Node == nil })
	plans := make([]nodePlan, len(gathered))
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(gathered), func(i int) {
		result := plan.Compute(gathered[i].Input)
		result.Notes = append(result.Notes, gathered[i].Notes...)
		plans[i] = nodePlan{gathered[i].Input, result}
	})
	return plans
}
