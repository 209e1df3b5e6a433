package watcher

import (
	"sync"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// inflightLimiter bounds how many Nodes have an event in the work queue, so that
// an urgent one never has many ahead of it. The sources take turns at the shared
// slots, and each has a few reserved for urgent work.
type inflightLimiter struct {
	// onAdmit is called for a Node that has waited and now has a slot.
	onAdmit       func(name string, by plan.SourceID)
	reservedSlots int

	mu          sync.Mutex
	sharedSlots int
	slots       map[string]slot
	// sharedUsed includes the slots that are cooling down.
	sharedUsed   int
	reservedUsed map[plan.SourceID]int
	waiting      *fairQueue
}

type slot struct {
	reserved bool
	source   plan.SourceID
}

func newInflightLimiter(sharedSlots, reservedSlots int, onAdmit func(name string, by plan.SourceID)) *inflightLimiter {
	return &inflightLimiter{
		onAdmit: onAdmit, sharedSlots: sharedSlots, reservedSlots: reservedSlots,
		slots: map[string]slot{}, reservedUsed: map[plan.SourceID]int{}, waiting: newFairQueue(),
	}
}

// acquire reports whether the Node has a slot. If not, it waits for each of the requests' sources.
func (l *inflightLimiter) acquire(name string, requests []request, atFront bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, held := l.slots[name]; held {
		return true
	}
	for _, r := range requests {
		if l.hasSlot(r) {
			l.waiting.remove(name)
			l.take(name, r)
			return true
		}
		l.waiting.push(name, r, atFront)
	}
	return false
}

func (l *inflightLimiter) hasReservedSlot(r request) bool {
	return r.urgency == source.Urgent && l.reservedUsed[r.source] < l.reservedSlots
}

func (l *inflightLimiter) hasSlot(r request) bool {
	return l.hasReservedSlot(r) || l.sharedUsed < l.sharedSlots
}

func (l *inflightLimiter) take(name string, r request) {
	s := slot{reserved: l.hasReservedSlot(r), source: r.source}
	l.slots[name] = s
	l.count(s, 1)
}

func (l *inflightLimiter) count(s slot, delta int) {
	if !s.reserved {
		l.sharedUsed += delta
	} else if l.reservedUsed[s.source] += delta; l.reservedUsed[s.source] == 0 {
		delete(l.reservedUsed, s.source)
	}
}

// release gives up the Node's slot or its turn.
func (l *inflightLimiter) release(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting.remove(name)
	if s, held := l.slots[name]; held {
		delete(l.slots, name)
		l.count(s, -1)
		l.fillSlots()
	}
}

// releaseAfter gives up the Node's slot, if it has one, and keeps that empty for the cooldown.
func (l *inflightLimiter) releaseAfter(name string, cooldown time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, held := l.slots[name]
	if !held {
		return
	}
	delete(l.slots, name)
	time.AfterFunc(cooldown, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.count(s, -1)
		l.fillSlots()
	})
}

func (l *inflightLimiter) resize(sharedSlots int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sharedSlots = sharedSlots
	l.fillSlots()
}

func (l *inflightLimiter) fillSlots() {
	for {
		name, r, found := l.waiting.pop(l.hasSlot)
		if !found {
			return
		}
		l.take(name, r)
		l.onAdmit(name, r.source)
	}
}
