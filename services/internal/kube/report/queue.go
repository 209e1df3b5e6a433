package report

import (
	"sync"

	"k8s.io/client-go/util/workqueue"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

const maxQueuedEvents = 50_000

// eventQueue takes turns between sources. When it is full, the source with the most Events waiting loses its newest.
type eventQueue struct {
	// owners has each key of byOwner once, so its order is that of the turns.
	owners workqueue.TypedInterface[plan.SourceID]

	mu      sync.Mutex
	byOwner map[plan.SourceID][]pendingEvent
	length  int
	serial  int64
}

func newEventQueue() *eventQueue {
	return &eventQueue{owners: workqueue.NewTyped[plan.SourceID](), byOwner: map[plan.SourceID][]pendingEvent{}}
}

func (q *eventQueue) push(pending pendingEvent) {
	q.mu.Lock()
	defer q.mu.Unlock()
	owner := health.Owner(pending.note.Source)
	if q.length >= maxQueuedEvents {
		longest := owner
		for other, waiting := range q.byOwner {
			if len(waiting) > len(q.byOwner[longest]) {
				longest = other
			}
		}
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
	q.byOwner[owner] = append(q.byOwner[owner], pending)
	// An owner with earlier Events has its turn already, or gets the next one from pop.
	if q.length++; len(q.byOwner[owner]) == 1 {
		q.owners.Add(owner)
	}
}

// pop blocks until there is an Event, or the queue is shut down.
func (q *eventQueue) pop() (pending pendingEvent, shutdown bool) {
	owner, shutdown := q.owners.Get()
	if shutdown {
		return pendingEvent{}, true
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.owners.Done(owner)
	waiting := q.byOwner[owner]
	if q.length--; len(waiting) == 1 {
		delete(q.byOwner, owner)
	} else {
		q.byOwner[owner] = waiting[1:]
		q.owners.Add(owner)
	}
	return waiting[0], false
}
