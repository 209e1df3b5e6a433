package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/labelsync/labelsync/integration/faults/greedy"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// Options configure a Fleet.
type Options struct {
	Seed uint64
	// Pace is the mean pause between two actions of one actor.
	Pace time.Duration
	// Management holds the Machines and rules.
	Management *kube.ControlPlane
	// With several Clusters, labelsync must run as a fleet. Their Nodes and claims
	// have the same names, and never the same values.
	Clusters []Cluster
	// Doors are the ways in for claims.
	Doors []Door
	// GatewayURL and JetStream are the greedy sender's.
	GatewayURL string
	JetStream  jetstream.JetStream
	// Command runs an operator's command, and returns its output. Any exit code but 0 is an error.
	Command func(ctx context.Context, args ...string) ([]byte, error)
}

// Fleet is the Workloads of one installation.
type Fleet struct {
	Workloads []*Workload

	options Options
	actors  []actor
	greedy  *greedy.Sender
	// serial numbers every value and stamp, so that no two steps look alike.
	serial atomic.Int64
	stored atomic.Int64

	// repeating keeps a repeat from straddling a loss of the store, after which it would be news.
	repeating sync.Mutex

	mu sync.Mutex
	// repeatable are events that were stored since the last of the losses.
	repeatable [][]byte
	losses     int
	// restored means that the last loss was a restore, which CheckHeld has not followed yet.
	restored bool
}

type actor struct {
	dice *rand.Rand
	pace time.Duration
	act  func(context.Context, *rand.Rand) error
}

// New creates the objects, and returns once the Nodes have converged beside the
// greedy sender at its limits. The checkers run until ctx ends.
func New(ctx context.Context, options Options) (*Fleet, error) {
	f := &Fleet{options: options}
	for _, cluster := range options.Clusters {
		f.Workloads = append(f.Workloads, newWorkload(f, cluster))
	}
	var group errgroup.Group
	for _, w := range f.Workloads {
		group.Go(func() error { return w.create(ctx) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	group.Go(func() error { return f.startGreedy(ctx) })
	group.Go(func() error { return f.each(ctx, (*Workload).startPool) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return f, f.Converge(ctx)
}

// addActor takes how many times slower than the Pace the actor is.
func (f *Fleet) addActor(slowness int, act func(context.Context, *rand.Rand) error) {
	f.actors = append(f.actors, actor{rand.New(rand.NewPCG(f.options.Seed, uint64(len(f.actors)))), time.Duration(slowness) * f.options.Pace, act})
}

func (f *Fleet) each(ctx context.Context, do func(*Workload, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, w := range f.Workloads {
		group.Go(func() error { return do(w, ctx) })
	}
	return group.Wait()
}

// During runs the actors until disturb returns, and lets each finish its action.
func (f *Fleet) During(ctx context.Context, disturb func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	done := make(chan struct{})
	group.Go(func() error {
		defer close(done)
		return disturb(ctx)
	})
	for _, a := range f.actors {
		group.Go(func() error {
			for {
				select {
				case <-done:
					return nil
				case <-time.After(time.Duration(a.dice.ExpFloat64() * float64(a.pace))):
				}
				if err := a.act(ctx, a.dice); err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}

// Converge ends the pauses and overrides. It returns once each door has taken a new
// claim for each cluster and every Node is as its sources want it, or at the first violation.
func (f *Fleet) Converge(ctx context.Context) error { return f.each(ctx, (*Workload).converge) }

// Probe is Workload.Probe in every cluster.
func (f *Fleet) Probe(ctx context.Context) error { return f.each(ctx, (*Workload).Probe) }

// BackedOff is Checker.BackedOff and Checker.Damped in every cluster.
func (f *Fleet) BackedOff(ctx context.Context, terms int) error {
	return f.each(ctx, func(w *Workload, _ context.Context) error {
		return errors.Join(w.Checker.BackedOff(terms), w.Checker.Damped(terms))
	})
}

// String says how much was checked.
func (f *Fleet) String() string {
	parts := []string{fmt.Sprint(f.stored.Load(), " events stored")}
	for _, w := range f.Workloads {
		parts = append(parts, fmt.Sprintf("in %s, %d pauses confirmed, and checked %+v", w.name, w.operator.confirmed, w.Checker.Counts()))
	}
	return strings.Join(parts, "; ")
}
