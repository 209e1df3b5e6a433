// Package claims is the watcher's side of claims. It merges the stored claims
// with those in each Node's record, and writes back how far each has come.
//
// Each sender has its own index, lock and goroutines, and no lock is held for
// work that grows with the number of its claims.
package claims

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/source"
)

const (
	// A watcher that has just started gives its connections this long before claims count as unknown.
	connectGrace    = 2 * time.Second
	checkpointEvery = time.Second
	writeTimeout    = 30 * time.Second
)

// Options are what the kind needs to start.
type Options struct {
	Instance string
	// Bus is nil for a command that cannot reach NATS. It then goes by the Nodes' records.
	Bus *bus.Conn
	// ReadOnly writes nothing to NATS.
	ReadOnly bool
	// Leading is asked just before each write to NATS. Nil means always.
	Leading func() bool
	// LastPosition returns the Position that was last kept outside NATS, or zero if there is none. It may be nil.
	LastPosition func() (claim.Position, error)
	Log          *slog.Logger
}

// Kind follows the claims of every cluster.
type Kind struct {
	options   Options
	reflector *claimstore.Reflector
	writer    claimstore.Writer
	reading   *health.Check
	// lastSync is nil until the first read has succeeded or failed.
	lastSync atomic.Pointer[syncState]
	// run starts a sender's goroutines.
	run func(*sender)

	// mu guards the two maps. No other lock is taken under it.
	mu        sync.Mutex
	senders   map[string]*sender
	providers map[string]*provider
}

// syncState is how the latest read of the store went.
type syncState struct {
	err   error
	epoch uint64
	// restored is as in claimstore.Snapshot.
	restored time.Time
}

// Start follows the claims until ctx ends. It does not block.
func Start(ctx context.Context, options Options) *Kind {
	k := &Kind{
		options: options, reading: health.NewCheck(options.Log, "reading claims"),
		senders: map[string]*sender{}, providers: map[string]*provider{},
	}
	k.run = func(s *sender) { s.start(ctx) }
	if options.Bus == nil {
		k.lastSync.Store(&syncState{err: bus.ErrDisconnected})
		return k
	}
	store := claimstore.NewReader(options.Bus)
	if !options.ReadOnly {
		store = claimstore.New(options.Bus)
		k.writer = claimstore.Writer{Store: store, Leading: options.Leading}
	}
	k.reflector = claimstore.NewReflector(store, options.LastPosition)
	go func() {
		_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, connectGrace, true, func(context.Context) (bool, error) {
			_, unknown := k.reflector.Position()
			return unknown == nil && options.Bus.Connected() == nil, nil
		})
		k.reflector.Run(ctx, handler{k})
	}()
	if k.writes() {
		go k.keepCheckpoint(ctx)
	}
	return k
}

// Attach implements source.Kind.
func (k *Kind) Attach(ctx context.Context, cluster source.Cluster) source.Provider {
	p := newProvider(k, cluster)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.providers[cluster.Name] = p
	context.AfterFunc(ctx, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.providers[cluster.Name] == p {
			delete(k.providers, cluster.Name)
		}
	})
	go p.waitAllEvaluated(ctx)
	return p
}

// Position is to be kept outside NATS, for the next leader's LastPosition.
func (k *Kind) Position() (position claim.Position) {
	if k.reflector != nil {
		position, _ = k.reflector.Position()
	}
	return position
}

// Forget implements source.Forgetter. A new Cluster of the same name inherits no claim.
func (k *Kind) Forget(ctx context.Context, cluster string, before time.Time) error {
	if !k.writes() {
		return nil
	}
	if err := k.writer.DeleteCluster(ctx, cluster, before); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return k.reflector.Sync(ctx)
}

func (k *Kind) writes() bool { return k.writer.Store != nil }

// synced reports whether the catalogs can be relied on. After a reconnection they may lack a renewal.
func (k *Kind) synced() bool {
	read := k.lastSync.Load()
	return read != nil && read.err == nil && k.options.Bus.Epoch() == read.epoch
}

func (k *Kind) keepCheckpoint(ctx context.Context) {
	storing := health.NewCheck(k.options.Log, "storing the checkpoint of claims")
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		writing, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		k.reportWrite(ctx, storing, k.reflector.Checkpoint(writing, k.writer))
	}, checkpointEvery)
}

// reportWrite leaves out the failures whose cause is logged elsewhere.
func (k *Kind) reportWrite(ctx context.Context, health *health.Check, err error) {
	if ctx.Err() == nil && k.options.Bus.Connected() == nil && !errors.Is(err, claimstore.ErrNotLeading) {
		health.Set(err)
	}
}

// sender adds one that is new.
func (k *Kind) sender(name string) *sender {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.senders[name] == nil {
		k.senders[name] = newSender(k, name)
		k.run(k.senders[name])
	}
	return k.senders[name]
}

// listSenders is in order of name.
func (k *Kind) listSenders() []*sender {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.SortedFunc(maps.Values(k.senders), func(a, b *sender) int { return strings.Compare(a.name, b.name) })
}

// provider is nil for a cluster that is not served.
func (k *Kind) provider(cluster string) *provider {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.providers[cluster]
}

func (k *Kind) listProviders() []*provider {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Values(k.providers))
}
