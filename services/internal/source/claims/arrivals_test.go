package claims

import (
	"testing"
	"time"

	"github.com/labelsync/labelsync/services/internal/claim"
)

func TestABatchIsArrivingUntilItsInventoryComesOrItGoesQuiet(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	order, later := claim.Order{Arrived: start}, start.Add(batchQuiet-time.Second)
	var a arrivals
	if a.noteClaim(&claim.Version{Order: order}, start); !a.announced(start, start) {
		t.Error("a claim that came alone is waited for")
	}
	a.noteClaim(&claim.Version{Order: order, Bulk: true}, start)
	a.noteClaim(&claim.Version{Order: order, Bulk: true}, later)
	if a.announced(start, start.Add(batchQuiet)) || !a.announced(start, later.Add(batchQuiet)) {
		t.Error("a batch must be waited for until it has been quiet, and no longer")
	}
	if !a.announced(start.Add(-time.Second), later) {
		t.Error("a round waits for a batch that began after it")
	}
	if a.noteInventory(&claim.Inventory{Order: order}); !a.announced(start, later) {
		t.Error("a whole inventory is still waited for")
	}
	if a.replanningSince = start; a.announced(start, later) {
		t.Error("a selector whose Nodes are still being found is not waited for")
	}
}
