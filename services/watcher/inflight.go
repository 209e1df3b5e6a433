package watcher

import (
	"sync"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// inflightLimiter bounds how many Nodes have an event in the work queue, so that
// an urgent one never has many ahead of it. The sources take turns at the shared
// seats, and each has a few of its own for urgent work.
type inflightLimiter struct {
	// wake is called for a Node that has waited and now has a seat.
	wake     func(name string, by plan.SourceID)
	ownSeats int

	mu          sync.Mutex
	sharedSeats int
	seats       map[string]seat
	// sharedUsed includes the seats that rest.
	sharedUsed int
	ownUsed    map[plan.SourceID]int
	waiting    *fairQueue
}

type seat struct {
	own    bool
	source plan.SourceID
}

func newInflightLimiter(sharedSeats, ownSeats int, wake func(name string, by plan.SourceID)) *inflightLimiter {
	return &inflightLimiter{
		wake: wake, sharedSeats: sharedSeats, ownSeats: ownSeats,
		seats: map[string]seat{}, ownUsed: map[plan.SourceID]int{}, waiting: newFairQueue(),
	}
}

// acquire reports whether the Node has a seat. If not, it waits for each of the requests' sources.
func (l *inflightLimiter) acquire(name string, requests []request, atFront bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, seated := l.seats[name]; seated {
		return true
	}
	for _, r := range requests {
		if l.hasSeat(r) {
			l.waiting.remove(name)
			l.take(name, r)
			return true
		}
		l.waiting.push(name, r, atFront)
	}
	return false
}

func (l *inflightLimiter) hasOwnSeat(r request) bool {
	return r.urgency == source.Urgent && l.ownUsed[r.source] < l.ownSeats
}

func (l *inflightLimiter) hasSeat(r request) bool {
	return l.hasOwnSeat(r) || l.sharedUsed < l.sharedSeats
}

func (l *inflightLimiter) take(name string, r request) {
	s := seat{own: l.hasOwnSeat(r), source: r.source}
	l.seats[name] = s
	l.count(s, 1)
}

func (l *inflightLimiter) count(s seat, step int) {
	if !s.own {
		l.sharedUsed += step
	} else if l.ownUsed[s.source] += step; l.ownUsed[s.source] == 0 {
		delete(l.ownUsed, s.source)
	}
}

// release gives up the Node's seat or its turn.
func (l *inflightLimiter) release(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting.remove(name)
	if s, seated := l.seats[name]; seated {
		delete(l.seats, name)
		l.count(s, -1)
		l.admit()
	}
}

// releaseAfter takes the Node off its seat, if it has one, and keeps that empty for a while.
func (l *inflightLimiter) releaseAfter(name string, rest time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, seated := l.seats[name]
	if !seated {
		return
	}
	delete(l.seats, name)
	time.AfterFunc(rest, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.count(s, -1)
		l.admit()
	})
}

func (l *inflightLimiter) resize(sharedSeats int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sharedSeats = sharedSeats
	l.admit()
}

func (l *inflightLimiter) admit() {
	for {
		name, r, found := l.waiting.pop(l.hasSeat)
		if !found {
			return
		}
		l.take(name, r)
		l.wake(name, r.source)
	}
}
