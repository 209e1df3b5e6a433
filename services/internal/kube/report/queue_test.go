package report

import (
	"testing"

	"k8s.io/client-go/util/workqueue"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// interruptedQueue calls afterGet between Get and whatever its caller does next.
type interruptedQueue struct {
	workqueue.TypedInterface[plan.SourceID]
	afterGet func()
}

func (q interruptedQueue) Get() (plan.SourceID, bool) {
	defer q.afterGet()
	return q.TypedInterface.Get()
}

func TestASourceWhoseEventIsDroppedDuringItsTurnGetsNoEmptyTurn(t *testing.T) {
	q, busy, other := newEventQueue(), pendingEvent{note: claimNote("busy", 0)}, pendingEvent{note: claimNote("other", 0)}
	q.owners = interruptedQueue{q.owners, func() {
		q.push(busy)
		q.length = maxQueuedEvents // as if very many sources had one Event each
		q.push(other)
	}}
	q.push(busy)
	q.pop()
	if turns, sources := q.owners.Len(), len(q.byOwner); turns != 1 || sources != 1 {
		t.Errorf("%d turns for %d sources with Events, want one of each", turns, sources)
	}
}
