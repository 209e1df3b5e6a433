package report

import (
	"context"
	"slices"
	"sync"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

const maxQueuedEvents = 50_000

// eventQueue takes turns between sources. When it is full, the source with the most Events waiting loses its newest.
type eventQueue struct {
	ready chan struct{}

	mu      sync.Mutex
	byOwner map[plan.SourceID][]pendingEvent
	// turns lists the keys of byOwner, the next first.
	turns  []plan.SourceID
	length int
	serial int64
}

func newEventQueue() *eventQueue {
	return &eventQueue{ready: make(chan struct{}, 1), byOwner: map[plan.SourceID][]pendingEvent{}}
}

func (q *eventQueue) push(pending pendingEvent) {
	q.mu.Lock()
	defer q.mu.Unlock()
	owner := health.Owner(pending.note.Source)
	if q.length >= maxQueuedEvents {
		longest := slices.MaxFunc(q.turns, func(a, b plan.SourceID) int { return len(q.byOwner[a]) - len(q.byOwner[b]) })
		waiting := q.byOwner[longest]
		if len(waiting) <= len(q.byOwner[owner])+1 {
			return
		}
		q.byOwner[longest] = waiting[:len(waiting)-1]
		q.length--
	}
	if pending.serial == 0 {
		q.serial = max(q.serial+1, pending.at.UnixNano())
		pending.serial = q.serial
	}
	if len(q.byOwner[owner]) == 0 {
		q.turns = append(q.turns, owner)
	}
	q.byOwner[owner] = append(q.byOwner[owner], pending)
	q.length++
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// pop blocks until there is an Event, or ctx ends. It is for one goroutine.
func (q *eventQueue) pop(ctx context.Context) (pending pendingEvent, open bool) {
	for ctx.Err() == nil {
		if pending, found := q.next(); found {
			return pending, true
		}
		select {
		case <-ctx.Done():
		case <-q.ready:
		}
	}
	return pendingEvent{}, false
}

func (q *eventQueue) next() (pending pendingEvent, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.length == 0 {
		return pendingEvent{}, false
	}
	owner := q.turns[0]
	waiting := q.byOwner[owner]
	q.turns, q.length = q.turns[1:], q.length-1
	if len(waiting) == 1 {
		delete(q.byOwner, owner)
	} else {
		q.byOwner[owner], q.turns = waiting[1:], append(q.turns, owner)
	}
	return waiting[0], true
}
