package planner

import (
	"slices"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// Node implements source.Replanner.
func (t *tracker) Node(name string, by plan.SourceID, urgency source.Urgency) {
	t.sourcesChanged(by, urgency, name)
}

// All implements source.Replanner.
func (t *tracker) All() {
	var names []string
	for name := range source.AllStates[history](t.states) {
		names = append(names, name)
	}
	slices.Sort(names)
	t.sourcesChanged(plan.SourceID{}, source.Bulk, names...)
}

func (t *tracker) sourcesChanged(by plan.SourceID, urgency source.Urgency, names ...string) {
	// Budgets and pauses wait for a bulk change to be planned, and a busy source must not keep them waiting.
	awaited := urgency == source.Bulk && !by.Kind.Traits().Streaming
	t.mu.Lock()
	for _, name := range names {
		if h := source.PeekState[history](t.states.Get(name)); h != nil {
			h.generation.Sources++
			t.requests.open(by, name)
			if awaited {
				t.openBulkRequest(h)
			}
		}
	}
	t.mu.Unlock()
	for _, name := range names {
		t.replan(name, by, urgency)
	}
}

// openBulkRequest needs mu.
func (t *tracker) openBulkRequest(h *history) {
	if h.bulkRequest == 0 {
		t.unplanned++
	}
	t.lastBulkRequest++
	h.bulkRequest = t.lastBulkRequest
}

// closeBulkRequest needs mu. It leaves a request open that came after the one with that number.
func (t *tracker) closeBulkRequest(h *history, number uint64) {
	if number != 0 && h.bulkRequest == number {
		h.bulkRequest = 0
		t.unplanned--
	}
}

func (t *tracker) allPlanned() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.unplanned == 0
}

// unplannedNodes lists the Nodes with an open bulk request.
func (t *tracker) unplannedNodes() (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unplanned == 0 {
		return nil
	}
	for name, h := range source.AllStates[history](t.states) {
		if h.bulkRequest != 0 {
			names = append(names, name)
		}
	}
	return names
}
