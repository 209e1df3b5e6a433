// Package claimsource is the watcher's side of claims. It merges the stored claims
// with those in each Node's record, and writes back how far each has come.
package claimsource

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/labelsync/labelsync/services/internal/bus"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claimstore"
	"github.com/labelsync/labelsync/services/internal/ops"
	"github.com/labelsync/labelsync/services/internal/source"
)

// A watcher that starts together with its connection gives that this long before claims count as unknown.
const connectGrace = 2 * time.Second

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
	options Options
	store   *claimstore.Store
	reading *ops.Condition
	// wake tells the writer that dirty is not empty.
	wake chan struct{}

	// mu guards what follows, and the providers' fields.
	mu sync.Mutex
	// settled follows the first read or failure, loaded the first read, and following lasts from a read to a failure.
	settled, loaded, following bool
	epoch                      uint64
	catalog                    *catalog
	stamps                     map[string]*stamp
	providers                  map[string]*provider
	// written is the progress that the store has, and dirty lists the claims for which that may be wrong.
	written map[claim.ID]claim.Progress
	dirty   map[claim.ID]bool
}

// Start follows the claims until ctx ends. It does not block.
func Start(ctx context.Context, options Options) *Kind {
	k := &Kind{
		options: options, reading: ops.NewCondition(options.Log, "reading claims"), wake: make(chan struct{}, 1),
		catalog: newCatalog(), stamps: map[string]*stamp{}, providers: map[string]*provider{}, dirty: map[claim.ID]bool{},
	}
	switch {
	case options.Bus == nil:
		k.settled = true
		return k
	case options.ReadOnly:
		k.store = claimstore.NewReader(options.Bus)
	default:
		k.store = claimstore.New(options.Bus)
		go k.writeBack(ctx)
	}
	go func() {
		connecting, cancel := context.WithTimeout(ctx, connectGrace)
		_ = options.Bus.WaitConnected(connecting)
		cancel()
		k.store.Follow(ctx, follower{k})
	}()
	return k
}

// Attach implements source.Kind.
func (k *Kind) Attach(ctx context.Context, cluster source.Cluster) source.Provider {
	p := newProvider(k, cluster)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.providers[cluster.Name] = p
	k.touchCluster(cluster.Name)
	context.AfterFunc(ctx, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.providers[cluster.Name] == p {
			delete(k.providers, cluster.Name)
		}
	})
	return p
}

// Position is to be kept outside NATS, for the next leader's LastPosition.
func (k *Kind) Position() (last claim.Position) {
	if k.options.LastPosition != nil {
		last, _ = k.options.LastPosition()
	}
	return last
}

// Forget implements source.Forgetter. A new Cluster of the same name inherits no claim.
func (k *Kind) Forget(ctx context.Context, cluster string) error {
	if k.store == nil || k.options.ReadOnly {
		return nil
	}
	return k.store.DeleteCluster(ctx, cluster)
}

// current reports whether the catalog can be relied on. After a reconnection it may lack a renewal.
func (k *Kind) current() bool { return k.following && k.options.Bus.Epoch() == k.epoch }

func (k *Kind) touchCluster(cluster string) {
	for id := range k.catalog.claims {
		if id.Cluster == cluster {
			k.touch(id)
		}
	}
}

// follower implements claimstore.Follower.
type follower struct{ *Kind }

func (f follower) Loaded(snapshot claimstore.Snapshot) {
	f.reading.Set(nil)
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.catalog
	f.catalog, f.written, f.epoch = newCatalog(), snapshot.Progress, snapshot.Epoch
	f.settled, f.loaded, f.following = true, true, true
	for _, stored := range snapshot.Sweeps {
		f.catalog.putSweep(stored)
	}
	for _, stored := range snapshot.Claims {
		if added := f.catalog.put(stored); added != nil {
			added.inherit(before.claims[stored.ID], f.written[stored.ID])
			f.noteStampOf(added)
		}
	}
	for id := range f.written {
		if f.catalog.claims[id] == nil {
			f.touch(id)
		}
	}
	for name, p := range f.providers {
		clear(p.guards)
		f.touchCluster(name)
		p.cluster.Replan.All()
	}
}

func (f follower) ClaimChanged(stored claimstore.StoredClaim) {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.catalog.claims[stored.ID]
	added := f.catalog.put(stored)
	if added != nil {
		added.inherit(before, f.written[stored.ID])
		f.noteStampOf(added)
	}
	f.touch(stored.ID)
	if p := f.providers[stored.ID.Cluster]; p != nil {
		p.replanClaim(stored.ID, added)
	}
}

func (f follower) SweepChanged(stored claimstore.StoredSweep) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.catalog.putSweep(stored)
	for _, p := range f.providers {
		delete(p.guards, stored.ID)
		p.replanWhere(func(id claim.ID, i *interest) bool { return i.fromRecord && stored.ID.Covers(id) })
	}
	for id, t := range f.catalog.claims {
		if stored.ID.Covers(id) && f.catalog.sweptBy(t) != nil {
			f.touch(id)
		}
	}
}

func (f follower) Lost(err error) {
	if !errors.Is(err, bus.ErrDisconnected) && f.options.Bus.Connected() == nil && !errors.Is(err, claimstore.ErrReconnected) {
		f.reading.Set(err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.following {
		for _, p := range f.providers {
			p.replanWhere(func(claim.ID, *interest) bool { return true })
		}
	}
	f.settled, f.following = true, false
}
