// Package planner joins the Nodes of a cluster with every kind of source, and
// yields the input of each Node's plan.
package planner

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/source/claims"
	"github.com/labelsync/labelsync/services/internal/source/machine"
	"github.com/labelsync/labelsync/services/internal/source/rule"
	"github.com/labelsync/labelsync/services/internal/state"
)

// Settings decide what the sources want.
type Settings struct {
	Machines machine.Settings `json:"machines"`
}

// Validate returns the first bad setting.
func (s Settings) Validate() error { return s.Machines.Validate() }

// Options are what the kinds of source need to start.
type Options struct {
	Instance string
	Settings Settings
	// Config reaches the cluster that KUBECONFIG names.
	Config *rest.Config
	Log    *slog.Logger
	// Bus is nil for a command that cannot reach NATS.
	Bus *bus.Conn
	// ReadOnly writes nothing anywhere, for commands that only look.
	ReadOnly bool
	// Leading is asked just before each write, so that a deposed watcher makes none.
	Leading func() bool
	// LastClaimPosition returns the ClaimPosition that an earlier leader kept. It may be nil.
	LastClaimPosition func() (claim.Position, error)
	// Overlay holds rules and gates that count as if they had been applied.
	Overlay rule.Overlay
	// Controls are in force until SetControls is called.
	Controls state.Controls
}

// Sources are the running kinds of source.
type Sources struct {
	instance string
	kinds    []source.Kind
	claims   *claims.Kind
	common   *sharer
	controls atomic.Pointer[controls]

	mu       sync.Mutex
	clusters map[*Cluster]bool
}

// Start starts every kind of source, until ctx ends. It does not block.
func Start(ctx context.Context, options Options) (*Sources, error) {
	machines, err := machine.Start(ctx, options.Settings.Machines, options.Config, options.Log)
	if err != nil {
		return nil, err
	}
	claimed := claims.Start(ctx, claims.Options{
		Instance: options.Instance, Bus: options.Bus, ReadOnly: options.ReadOnly, Log: options.Log,
		Leading: options.Leading, LastPosition: options.LastClaimPosition,
	})
	rules, err := rule.Start(ctx, rule.Options{Instance: options.Instance, Config: options.Config, Log: options.Log, ReadOnly: options.ReadOnly, Leading: options.Leading, Overlay: options.Overlay})
	if err != nil {
		return nil, err
	}
	// Machines come first, because other sources may read them.
	kinds := []source.Kind{machines, rules, claimed}

	s := &Sources{instance: options.Instance, kinds: kinds, claims: claimed, common: newSharer(), clusters: map[*Cluster]bool{}}
	s.controls.Store(&controls{Controls: options.Controls})
	return s, nil
}

// Forget has every kind drop what it stores for a cluster that was deleted.
func (s *Sources) Forget(ctx context.Context, cluster string, before time.Time) error {
	for _, kind := range s.kinds {
		if forgetter, stores := kind.(source.Forgetter); stores {
			if err := forgetter.Forget(ctx, cluster, before); err != nil {
				return err
			}
		}
	}
	return nil
}

// ClaimPosition is how far the claim store has been read.
func (s *Sources) ClaimPosition() claim.Position { return s.claims.Position() }
