package claims

import (
	"cmp"
	"maps"
	"time"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// A batch that is no inventory has nothing to mark its end, so it counts as whole after this long with no further claim.
const batchQuiet = 5 * time.Second

// arrivals are a sender's changes for which plans are still to be asked. The sender's mutex guards them.
type arrivals struct {
	// batches are by the time at which the gateway took them.
	batches map[int64]batchArrival
	// dirtySince is when the next batch of replans got its first claim, and replanningSince the same for the one under way.
	dirtySince, replanningSince time.Time
}

type batchArrival struct{ first, last time.Time }

// noteClaim takes each version as it comes from the store.
func (a *arrivals) noteClaim(version *claim.Version, now time.Time) {
	if version == nil || !version.Bulk {
		return
	}
	key := version.Arrived.UnixMilli()
	if _, known := a.batches[key]; !known {
		maps.DeleteFunc(a.batches, func(_ int64, b batchArrival) bool { return now.Sub(b.last) >= batchQuiet })
	}
	if a.batches == nil {
		a.batches = map[int64]batchArrival{}
	}
	a.batches[key] = batchArrival{cmp.Or(a.batches[key].first, now), now}
}

// noteInventory ends a batch, as an inventory is stored after all its claims.
func (a *arrivals) noteInventory(inventory *claim.Inventory) {
	if inventory != nil {
		delete(a.batches, inventory.Arrived.UnixMilli())
	}
}

func (a *arrivals) announced(by, now time.Time) bool {
	for _, b := range a.batches {
		if !b.first.After(by) && now.Sub(b.last) < batchQuiet {
			return false
		}
	}
	oldest := plan.Earliest(a.dirtySince, a.replanningSince)
	return oldest.IsZero() || oldest.After(by)
}

// Announced implements source.Announcer.
func (p *provider) Announced(owner plan.SourceID, by time.Time) bool {
	if owner.Kind != plan.Sender {
		return true
	}
	s := p.factory.sender(owner.Name)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.arrivals.announced(by, p.factory.options.Clock.Now())
}
