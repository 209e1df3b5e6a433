package claimstore

import (
	"context"
	"slices"

	"github.com/labelsync/labelsync/services/internal/claim"
)

// DryRun answers as Apply would, and stores nothing: no claim, and no event's ID.
func (s *Store) DryRun(ctx context.Context, events ...claim.Event) ([]Result, Overlay, error) {
	var overlay Overlay
	results, err := s.run(ctx, events, func(b *batch) []stage {
		return []stage{b.findDuplicates, b.read, b.rereadIndexed, b.decide, func(context.Context) error {
			overlay = b.overlay()
			return nil
		}}
	})
	return results, overlay, err
}

// rereadIndexed stands in for the write that would find out that the index lags.
func (b *batch) rereadIndexed(ctx context.Context) error {
	indexed := slices.DeleteFunc(slices.Clone(b.ordered), func(u *claimUpdate) bool { return !u.fromIndex })
	for chunk := range chunks(indexed, func(u *claimUpdate) int { return u.storedBytes }, maxBytesInFlight) {
		if err := forEach(ctx, chunk, func(ctx context.Context, u *claimUpdate) error { return u.reread(ctx, b.store) }); err != nil {
			return err
		}
	}
	return nil
}

// Overlay is what a dry run would have stored. The zero value is empty.
type Overlay struct {
	claims      []StoredClaim
	inventories []StoredInventory
}

func (b *batch) overlay() (o Overlay) {
	for _, u := range b.ordered {
		if u.changed() {
			o.claims = append(o.claims, StoredClaim{ID: u.id, Value: u.version, Time: u.version.Arrived})
		}
	}
	for _, ev := range b.events {
		if ev.Replace != nil && !ev.duplicate {
			id, inventory := ev.Inventory()
			o.inventories = append(o.inventories, StoredInventory{ID: id, Value: &inventory, Time: inventory.Arrived})
		}
	}
	return o
}

// Wrap returns a Handler that shows next the store as if the overlay had been written just before it was read.
func (o Overlay) Wrap(next Handler) Handler { return overlaid{next, o} }

type overlaid struct {
	Handler
	overlay Overlay
}

func (h overlaid) OnSynced(snapshot Snapshot) {
	var revision uint64
	if n := len(snapshot.Claims); n > 0 {
		revision = snapshot.Claims[n-1].Revision
	}
	replaced := make(map[claim.ID]bool, len(h.overlay.claims))
	for _, c := range h.overlay.claims {
		replaced[c.ID] = true
	}
	snapshot.Claims = slices.DeleteFunc(snapshot.Claims, func(c StoredClaim) bool { return replaced[c.ID] })
	for _, c := range h.overlay.claims {
		revision++
		c.Revision = revision
		snapshot.Claims = append(snapshot.Claims, c)
	}
	snapshot.Inventories = append(snapshot.Inventories, h.overlay.inventories...)
	h.Handler.OnSynced(snapshot)
}
