package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner"
	"github.com/labelsync/labelsync/services/internal/source/machine"
	"github.com/labelsync/labelsync/services/internal/source/rule"
	"github.com/labelsync/labelsync/services/internal/state"
)

const (
	// openTimeout is far above the time that the largest cluster takes to list.
	openTimeout = 2 * time.Minute
	// sourceTimeout is how long slow sources get after that.
	sourceTimeout = 30 * time.Second
)

// survey sees Nodes and their sources as the watcher does, and writes nothing.
type survey struct {
	site    *installation
	server  *apiServer
	cluster *planner.Cluster
	// caveats say what the survey could not take into account.
	caveats     []string
	withoutNATS bool
}

// outlook is one Node's plan.
type outlook struct {
	in     plan.Input
	result plan.Plan
}

// openSurvey keeps its caches current until ctx ends.
func (s *session) openSurvey(ctx context.Context, overlay rule.Overlay) (*survey, error) {
	site, err := s.installation(ctx)
	if err != nil {
		return nil, err
	}
	v := &survey{site: site, caveats: []string{}}
	if v.server, err = s.nodeServer(ctx); err != nil {
		return nil, err
	}
	options := planner.Options{Instance: site.instance, Config: s.home.config, Log: quiet, ReadOnly: true, Overlay: overlay, Controls: site.state.Controls}
	if options.Settings, err = v.settings(ctx); err != nil {
		return nil, err
	}
	if options.Bus, err = s.optionalNATS(ctx); err != nil {
		v.withoutNATS = true
		v.caveatf("claims that are not yet on Nodes are unknown: %s", firstLine(err))
	}
	progress := s.notices.Progress("Reading Nodes and their sources", 0)
	defer progress.Stop()
	sources, err := planner.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	return v, v.open(ctx, sources, s.cluster)
}

func (v *survey) caveatf(format string, args ...any) {
	v.caveats = append(v.caveats, fmt.Sprintf(format, args...))
}

// settings are those that the installation published, or else what a watcher started here would use.
func (v *survey) settings(ctx context.Context) (planner.Settings, error) {
	published := v.site.state.Installation
	if v.site.stateErr != nil {
		v.caveatf("the installation's settings and pauses are unknown: %v", v.site.stateErr)
	}
	if !v.site.state.Installed {
		var local planner.Settings
		err := settings.Load(ctx, &local)
		return local, err
	}
	if published.DryRun {
		v.caveatf("the installation runs with LABELSYNC_DRY_RUN, and will write nothing")
	}
	// The published path is the watcher's. A kubeconfig can run programs, so only the operator may choose one.
	if published.Machines.Kubeconfig != "" {
		if published.Machines.Kubeconfig = strings.TrimSpace(os.Getenv("LABELSYNC_MACHINE_KUBECONFIG")); published.Machines.Kubeconfig == "" {
			published.Machines.Mode = machine.Ignore
			v.caveatf("Machines are unknown, as they are in another cluster: set LABELSYNC_MACHINE_KUBECONFIG to read them")
		}
	}
	chosen := planner.Settings{Machines: published.Machines}
	return chosen, chosen.Validate()
}

// open gives up at the first failure to read Nodes, where a watcher would try for ever.
func (v *survey) open(ctx context.Context, sources *planner.Sources, name string) error {
	ctx, abort := context.WithCancelCause(ctx)
	timer := time.AfterFunc(openTimeout, func() { abort(fmt.Errorf("no answer in %s", openTimeout)) })
	defer timer.Stop()
	var err error
	v.cluster, err = sources.Open(ctx, planner.Target{
		Name: name, Config: v.server.config, Labels: func() map[string]string { return v.server.clusterLabels },
		OnNodesHealth: func(err error) {
			if err != nil {
				abort(err)
			}
		},
	})
	if err != nil {
		return fmt.Errorf("the Nodes at %s cannot be read: %w", v.server.config.Host, cmp.Or(context.Cause(ctx), err))
	}
	return nil
}

// look plans the Nodes, which must be in order of name: a budget's room goes to the first.
func (v *survey) look(ctx context.Context, names []string) ([]outlook, error) {
	now := time.Now()
	gathered := make([]planner.Gathered, len(names))
	due := make([]int, len(names))
	for i := range due {
		due[i] = i
	}
	for {
		due = slices.DeleteFunc(due, func(i int) bool {
			gathered[i], _ = v.cluster.Gather(ctx, names[i], now)
			gathered[i].Notes = slices.DeleteFunc(gathered[i].Notes, v.inCaveats)
			// A watcher would plan again later, but a command has only this one chance.
			return !gathered[i].Provisional
		})
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if len(due) == 0 {
			return computeAll(gathered), nil
		}
		if time.Since(now) > sourceTimeout {
			v.caveatf("the sources of %s did not answer in time, and count as unknown", output.Count(len(due), "Node"))
			return computeAll(gathered), nil
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// inCaveats keeps the lack of NATS from being reported again for each Node.
func (v *survey) inCaveats(note plan.Note) bool {
	return v.withoutNATS && note.Reason == plan.ReasonSourceUnknown && note.Source == plan.SourceID{Kind: plan.Sender}
}

// computeAll leaves out the Nodes that have gone meanwhile.
func computeAll(gathered []planner.Gathered) []outlook {
	gathered = slices.DeleteFunc(gathered, func(g planner.Gathered) bool { return g.Input.Node == nil })
	outlooks := make([]outlook, len(gathered))
	var shares sync.WaitGroup
	stride := runtime.GOMAXPROCS(0)
	for first := range stride {
		shares.Go(func() {
			for i := first; i < len(gathered); i += stride {
				result := plan.Compute(gathered[i].Input)
				result.Notes = append(result.Notes, gathered[i].Notes...)
				outlooks[i] = outlook{gathered[i].Input, result}
			}
		})
	}
	shares.Wait()
	return outlooks
}

// writeReports are the causes that only a watcher can know, as they come from trying to write.
func (i *installation) writeReports(cluster string) []state.Report {
	summary, _ := i.state.Summary.Cluster(cluster)
	if i.watcher == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(summary.Reports), func(report state.Report) bool {
		return !health.OnlyWatcherKnows(report.Reason)
	})
}
