package claimstore

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/nats/kv"
)

// ErrNotLeading means that a write was not made, because another watcher may lead by now.
var ErrNotLeading = errors.New("no longer leading")

// Ref is one revision of one key.
type Ref struct {
	// Revision grows with each write to the store.
	Revision uint64
	key      string
}

// Writer makes the watcher's writes to a Store.
type Writer struct {
	Store *Store
	// Leading is asked just before each write. Nil means always.
	Leading func() bool
}

// PutProgress stores each claim's progress, and deletes it where that is nil.
func (w Writer) PutProgress(ctx context.Context, changes map[claim.ID]*claim.Progress) error {
	return forEach(ctx, slices.Collect(maps.Keys(changes)), func(ctx context.Context, id claim.ID) error {
		data, err := prepare(w, changes[id])
		if err != nil {
			return err
		}
		return w.Store.progress.Put(ctx, claimKey(id), data)
	})
}

// DeleteCluster deletes every sender's claims and inventories for one cluster of a
// fleet. Unless before is zero, it keeps those that may have arrived since then.
func (w Writer) DeleteCluster(ctx context.Context, cluster string, before time.Time) error {
	entries, err := w.Store.claims.List(ctx, "*.*."+joinKey(cluster)+".>")
	if err != nil {
		return err
	}
	return forEach(ctx, slices.Collect(maps.Values(entries)), func(ctx context.Context, e kv.Entry) error {
		stored := storedAs[claim.Order](e.Key, e) // both claims and inventories begin with one
		if len(e.Value) == 0 || !before.IsZero() && (stored.Value == nil || !stored.Value.Arrived.Before(before)) {
			return nil
		}
		return w.Rewrite(ctx, stored.Ref, nil)
	})
}

// Rewrite gives a claim another version, or deletes any key if that is nil. It does
// nothing if the key has changed since it was read.
func (w Writer) Rewrite(ctx context.Context, was Ref, version *claim.Version) error {
	_, err := compareAndSwap(ctx, w, was, version)
	return err
}

func compareAndSwap[V any](ctx context.Context, w Writer, was Ref, value *V) (conflict bool, err error) {
	data, err := prepare(w, value)
	if err == nil {
		_, err = w.Store.claims.Update(ctx, was.key, data, was.Revision)
	}
	if errors.Is(err, kv.ErrConflict) {
		return true, nil
	}
	return false, err
}

// prepare is the last step before a write. A nil value gives no data, which deletes the key.
func prepare[V any](w Writer, value *V) (data []byte, err error) {
	if value != nil {
		data, err = encode(value)
	}
	if err == nil && w.Leading != nil && !w.Leading() {
		return nil, ErrNotLeading
	}
	return data, err
}
