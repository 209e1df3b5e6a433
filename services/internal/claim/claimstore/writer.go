package claimstore

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/claim"
)

// ErrNotLeading means that a write was not made, because another watcher may lead by now.
var ErrNotLeading = errors.New("no longer leading")

// Writer makes the watcher's writes to a Store.
type Writer struct {
	Store *Store
	// Leading is asked just before each write. Nil means always.
	Leading func() bool
}

func (w Writer) deposed() bool { return w.Leading != nil && !w.Leading() }

// PutProgress stores each claim's progress, and deletes it where that is nil.
func (w Writer) PutProgress(ctx context.Context, changes map[claim.ID]*claim.Progress) error {
	return each(ctx, slices.Collect(maps.Keys(changes)), func(ctx context.Context, id claim.ID) error {
		data, err := encodeOrDelete(changes[id])
		if err != nil {
			return err
		}
		if w.deposed() {
			return ErrNotLeading
		}
		_, err = w.Store.progress.put(ctx, claimKey(id), data)
		return err
	})
}

// DeleteCluster deletes every sender's claims and sweeps for one cluster of a
// fleet. Unless before is zero, it keeps those that may have arrived since then.
func (w Writer) DeleteCluster(ctx context.Context, cluster string, before time.Time) error {
	entries, err := w.Store.claims.list(ctx, "*.*."+joinKey(cluster)+".>")
	if err != nil {
		return err
	}
	return each(ctx, slices.Collect(maps.Values(entries)), func(ctx context.Context, e entry) error {
		order, _ := decode[claim.Order](e) // both claims and sweeps begin with one
		if len(e.data) == 0 || !before.IsZero() && (order == nil || !order.Arrived.Before(before)) {
			return nil
		}
		return rewrite[claim.Version](ctx, w, e, nil)
	})
}

// Rewrite gives a key another value, or deletes it if that is nil. It does
// nothing if the key has changed since it was read.
func Rewrite[K comparable, V any](ctx context.Context, w Writer, was Stored[K, V], value *V) error {
	return rewrite(ctx, w, was.at, value)
}

func rewrite[V any](ctx context.Context, w Writer, was entry, value *V) error {
	if err := swapValue(ctx, w, was, value); !errors.Is(err, errRace) {
		return err
	}
	return nil
}

func swapValue[V any](ctx context.Context, w Writer, was entry, value *V) error {
	data, err := encodeOrDelete(value)
	if err != nil {
		return err
	}
	if w.deposed() {
		return ErrNotLeading
	}
	_, err = w.Store.claims.swap(ctx, was, data)
	return err
}

func encodeOrDelete[V any](value *V) ([]byte, error) {
	if value == nil {
		return nil, nil
	}
	return encode(value)
}
