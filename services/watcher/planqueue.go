package watcher

import (
	"sync"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// planQueue lists the Nodes to plan. No Node is planned twice at once.
//
// It is not client-go's workqueue, which wakes a worker only for a new item. Here a waiting
// Node also becomes ready when its sender's share frees up, or another source asks for it.
// Nor can the delaying queue cancel a deadline, and each plan replaces its Node's.
type planQueue struct {
	// senderShare is how many Nodes may be computed at once for one source of a Streaming kind, such as a sender.
	senderShare int

	mu      sync.Mutex
	changed sync.Cond
	waiting *fairQueue
	// requests are those made since the Node was last handed out.
	requests map[string][]request
	// processing Nodes are handed out. computing gives the source whose share they still use.
	processing map[string]bool
	computing  map[string]plan.SourceID
	// restUntil is when a Streaming source's next Node may be handed out.
	restUntil map[plan.SourceID]time.Time
	timers    map[string][]timer
	closed    bool
}

// deadline is a request to be made later.
type deadline struct {
	request
	at time.Time
}

type timer struct {
	*time.Timer
	at time.Time
}

func newPlanQueue(senderShare int) *planQueue {
	q := &planQueue{
		senderShare: senderShare, waiting: newFairQueue(), requests: map[string][]request{},
		processing: map[string]bool{}, computing: map[string]plan.SourceID{}, restUntil: map[plan.SourceID]time.Time{}, timers: map[string][]timer{},
	}
	q.changed.L = &q.mu
	return q
}

func (q *planQueue) add(name string, by plan.SourceID, urgency source.Urgency) {
	r := newRequest(by, urgency)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.requests[name] = mergeRequest(q.requests[name], r); !q.processing[name] {
		q.waiting.push(name, r, false)
		q.changed.Signal()
	}
}

// schedule replaces the Node's deadlines. A zero time is none.
func (q *planQueue) schedule(name string, deadlines ...deadline) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range q.timers[name] {
		// One that is due may be why the plan has changed, so its urgency must not be lost.
		if t.at.After(time.Now()) {
			t.Stop()
		}
	}
	delete(q.timers, name)
	for _, d := range deadlines {
		if !d.at.IsZero() && !q.closed {
			fire := func() { q.add(name, d.source, d.urgency) }
			q.timers[name] = append(q.timers[name], timer{time.AfterFunc(time.Until(d.at), fire), d.at})
		}
	}
}

// get blocks until a Node is due. The caller must call done with its name.
func (q *planQueue) get() (name string, requests []request, open bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.closed {
		if name, turn, found := q.waiting.pop(q.withinShare); found {
			requests = q.requests[name]
			delete(q.requests, name)
			q.processing[name], q.computing[name] = true, turn.source
			return name, requests, true
		}
		q.changed.Wait()
	}
	return "", nil, false
}

func (q *planQueue) withinShare(r request) bool {
	used := 0
	for _, by := range q.computing {
		if by == r.source {
			used++
		}
	}
	return !r.source.Kind.Traits().Streaming || used < q.senderShare && q.restUntil[r.source].IsZero()
}

// rest makes the Streaming source in whose turn the Node is being computed wait before its next.
func (q *planQueue) rest(name string, howLong func(plan.SourceID) time.Duration) {
	q.mu.Lock()
	by := q.computing[name]
	q.mu.Unlock()
	if !by.Kind.Traits().Streaming {
		return
	}
	duration := howLong(by)
	if duration <= 0 {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	until := latest(q.restUntil[by], time.Now()).Add(duration)
	q.restUntil[by] = until
	time.AfterFunc(time.Until(until), func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.restUntil[by].Equal(until) {
			delete(q.restUntil, by)
			q.changed.Broadcast()
		}
	})
}

// computed frees the Node's part of its source's share, since what is left is to wait for NATS.
func (q *planQueue) computed(name string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.computing[name].Kind.Traits().Streaming {
		q.changed.Signal()
	}
	delete(q.computing, name)
}

func (q *planQueue) done(name string) {
	q.computed(name)
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.processing, name)
	for _, r := range q.requests[name] {
		q.waiting.push(name, r, false)
		q.changed.Signal()
	}
}

func (q *planQueue) shutDown() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for _, timers := range q.timers {
		for _, t := range timers {
			t.Stop()
		}
	}
	q.changed.Broadcast()
}
