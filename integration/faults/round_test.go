package faults_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/install"
)

// fault breaks something, and returns once it has put that right.
type fault struct {
	name string
	// least is the shortest length at which the fault is what its name says.
	least  time.Duration
	strike func(context.Context, *rig, blow) error
}

// blow is one use of a fault.
type blow struct {
	fault
	// choice picks the victim among its like.
	choice int
	length time.Duration
}

func (f fault) blow(choice int, length time.Duration) blow {
	return blow{f, choice, max(length, f.least)}
}

// lane is a row of blows to one part. The lanes of a round run side by side.
type lane []blow

func outage(ctx context.Context, length time.Duration, begin, end func(context.Context) error) error {
	if err := begin(ctx); err != nil {
		return err
	}
	linger(ctx, length)
	return end(ctx)
}

// round runs the workload under the faults, then requires that everything recovers.
func (r *rig) round(lanes ...lane) {
	r.t.Helper()
	ctx := r.t.Context()
	if slices.ContainsFunc(slices.Concat(lanes...), func(b blow) bool { return b.name == restoreNATS.name }) {
		harness.Must(r.t, r.load.BackingUp(ctx, func() error { return r.backUp(ctx) }))
		harness.Must(r.t, r.load.AwaitSummary(ctx))
	}
	var lastFault time.Time
	harness.Must(r.t, r.load.During(ctx, func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, blows := range lanes {
			group.Go(func() error { return r.runLane(ctx, blows) })
		}
		defer func() { lastFault = time.Now() }()
		return group.Wait()
	}))
	harness.Must(r.t, r.load.Converge(ctx))
	r.measured(convergence, time.Since(lastFault))
	harness.Must(r.t, r.awaitReady(ctx))
	harness.Must(r.t, r.load.BackedOff(ctx, r.terms(ctx)))
	harness.Must(r.t, r.load.CheckHeld(ctx))
}

// terms counts how often a watcher has come to lead.
func (r *rig) terms(ctx context.Context) (count int) {
	for _, watcher := range r.services[install.Watcher] {
		lines, err := watcher.Lines(ctx)
		harness.Must(r.t, err)
		count += strings.Count(strings.Join(lines, "\n"), newTerm)
	}
	return count
}

func (r *rig) runLane(ctx context.Context, blows lane) error {
	for _, b := range blows {
		r.logf("%s (choice %d, length %s)", b.name, b.choice, b.length)
		if err := b.strike(ctx, r, b); err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
		r.mu.Lock()
		r.struck[b.name]++
		r.mu.Unlock()
	}
	return nil
}

// logf has the clock of the services' logs.
func (r *rig) logf(format string, args ...any) {
	r.t.Helper()
	r.t.Log(time.Now().UTC().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// deadline is a time that labelsync promises to keep.
type deadline struct {
	what  string
	limit time.Duration
}

var (
	afterCrash  = deadline{"takeover after a crash", 20 * time.Second}
	afterStop   = deadline{"takeover after a clean stop", 3 * time.Second}
	convergence = deadline{"convergence after the last fault", time.Minute}
	deadlines   = []deadline{afterCrash, afterStop, convergence}
)

func (r *rig) measured(d deadline, took time.Duration) {
	took = took.Round(10 * time.Millisecond)
	r.logf("%s: %s", d.what, took)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timings[d] = append(r.timings[d], took)
}

func (r *rig) faultCount() (count int) {
	for _, times := range r.struck {
		count += times
	}
	return count
}

func (r *rig) summarize() {
	r.t.Logf("%d faults; %s", r.faultCount(), r.load)
	for _, name := range slices.Sorted(maps.Keys(r.struck)) {
		r.t.Logf("%5d × %s", r.struck[name], name)
	}
	for _, d := range deadlines {
		if times := slices.Sorted(slices.Values(r.timings[d])); len(times) > 0 {
			r.t.Logf("%s: median %s, worst %s of %d; limit %s", d.what, times[len(times)/2], times[len(times)-1], len(times), d.limit)
		}
	}
}
