package claimstore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/services/internal/claim"
)

// Stored is the latest value of one key. Value is nil if the key was deleted, or if Err says why it cannot be read.
type Stored[K comparable, V any] struct {
	ID    K
	Value *V
	Err   error
	// Time is when NATS stored the value.
	Time time.Time
	at   entry
}

// The values of the claims bucket.
type (
	StoredClaim = Stored[claim.ID, claim.Version]
	StoredSweep = Stored[claim.SweepID, claim.Sweep]
)

// Revision grows with each write to the store.
func (s Stored[K, V]) Revision() uint64 { return s.at.revision }

func storedAs[K comparable, V any](id K, e entry) Stored[K, V] {
	value, err := decode[V](e)
	return Stored[K, V]{ID: id, Value: value, Err: err, at: entry{key: e.key, revision: e.revision}}
}

// Snapshot is the whole store at one time.
type Snapshot struct {
	// Claims are in the order in which they were stored.
	Claims   []StoredClaim
	Sweeps   []StoredSweep
	Progress map[claim.ID]claim.Progress
	// Epoch is that of the connection on which it was read.
	Epoch uint64
	// Restored is zero unless the store once went backwards. A claim that was set up to then may have ended since.
	Restored time.Time
	// WentBack means that this very read has found that out.
	WentBack bool
}

// Handler is told, from one goroutine, what the store holds.
type Handler interface {
	// Loaded comes first, and again after each Lost.
	Loaded(Snapshot)
	ClaimChanged(StoredClaim)
	SweepChanged(StoredSweep)
	// Lost means that anything may change unseen until the next Loaded.
	Lost(error)
}

// Reflector reads the whole store, follows its changes, and notices if it goes backwards.
type Reflector struct {
	store *Store
	kept  func() (claim.Position, error)

	mu sync.Mutex
	// history is nil before the first read.
	history   *history
	following bool
	epoch     uint64
}

// NewReflector takes the way to the Position that was last kept outside NATS, or nil.
func NewReflector(store *Store, kept func() (claim.Position, error)) *Reflector {
	if kept == nil {
		kept = func() (claim.Position, error) { return claim.Position{}, nil }
	}
	return &Reflector{store: store, kept: kept}
}

// Position is what the next read of the store, by this process or another, is to be checked against.
func (r *Reflector) Position() (claim.Position, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.history == nil {
		return r.kept()
	}
	return r.history.position(), nil
}

// Run runs until ctx ends.
func (r *Reflector) Run(ctx context.Context, handler Handler) {
	r.store.keepTrying(ctx, handler.Lost, func() error {
		err := r.listAndWatch(ctx, handler)
		r.mu.Lock()
		r.following = false
		r.mu.Unlock()
		if r.store.claims.neverMade(err) {
			handler.Loaded(Snapshot{Epoch: r.store.conn.Epoch()})
			<-ctx.Done()
		}
		return err
	})
}

func (r *Reflector) listAndWatch(ctx context.Context, handler Handler) error {
	last, err := r.Position()
	if err != nil {
		return fmt.Errorf("it is unknown how far the claims were read before: %w", err)
	}
	f, err := r.store.claims.feed(ctx, ">")
	if err != nil {
		return err
	}
	defer f.close()
	h := &history{last: last}
	snapshot, err := r.list(ctx, f, h)
	if err != nil {
		return err
	}
	handler.Loaded(snapshot)
	r.mu.Lock()
	r.history, r.following, r.epoch = h, true, f.epoch
	r.mu.Unlock()

	return f.read(ctx, func(e entry) {
		routeAt(e, f.storedAt, handler.ClaimChanged, handler.SweepChanged)
		r.mu.Lock()
		defer r.mu.Unlock()
		h.add(e, f.storedAt)
	}, func() bool { return false })
}

func (r *Reflector) list(ctx context.Context, f *feed, h *history) (Snapshot, error) {
	claims, sweeps := map[claim.ID]StoredClaim{}, map[claim.SweepID]StoredSweep{}
	if err := f.read(ctx, func(e entry) {
		h.add(e, f.storedAt)
		routeAt(e, f.storedAt, func(c StoredClaim) { claims[c.ID] = c }, func(s StoredSweep) { sweeps[s.ID] = s })
	}, func() bool { return f.caughtUp }); err != nil {
		return Snapshot{}, err
	}
	opening, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	stream, err := r.store.claims.open(opening)
	if err != nil {
		return Snapshot{}, err
	}
	snapshot := Snapshot{
		Claims: slices.SortedFunc(maps.Values(claims), func(a, b StoredClaim) int { return cmp.Compare(a.Revision(), b.Revision()) }),
		Sweeps: slices.Collect(maps.Values(sweeps)), Epoch: f.epoch,
	}
	snapshot.WentBack = h.compare(stream.CachedInfo())
	snapshot.Restored = h.restored
	snapshot.Progress, err = r.store.readProgress(ctx)
	return snapshot, err
}

// Sync returns once the handler has been told of every write that came before the call.
func (r *Reflector) Sync(ctx context.Context) error {
	newest, err := r.store.claims.get(ctx, ">")
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(context.Context) (bool, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.following && r.history.read.Revision >= newest.revision, nil
	})
}

func routeAt(e entry, storedAt time.Time, onClaim func(StoredClaim), onSweep func(StoredSweep)) {
	route(e, func(c StoredClaim) {
		c.Time = storedAt
		onClaim(c)
	}, func(s StoredSweep) {
		s.Time = storedAt
		onSweep(s)
	})
}

// route skips the kinds of key that a later release may add.
func route(e entry, onClaim func(StoredClaim), onSweep func(StoredSweep)) {
	if id, isClaim := parseClaimKey(e.key); isClaim {
		onClaim(storedAs[claim.ID, claim.Version](id, e))
	} else if id, isSweep := parseSweepKey(e.key); isSweep {
		onSweep(storedAs[claim.SweepID, claim.Sweep](id, e))
	}
}

func (s *Store) readProgress(ctx context.Context) (map[claim.ID]claim.Progress, error) {
	entries, err := s.progress.list(ctx, ">")
	all := make(map[claim.ID]claim.Progress, len(entries))
	for key, e := range entries {
		id, isClaim := parseClaimKey(key)
		// The leading watcher works an unreadable one out anew.
		if progress, _ := decode[claim.Progress](e); isClaim && progress != nil {
			all[id] = *progress
		}
	}
	return all, err
}
