package nodebudget

import (
	"cmp"
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// roundDelay covers the moment between a source changing and its saying so.
const roundDelay = 50 * time.Millisecond

// Progress tells how far a source's changes have been planned.
type Progress interface {
	// Announced reports whether plans have been asked for all that the source had begun to change by that time.
	Announced(owner plan.SourceID, by time.Time) bool
	// Requested numbers the latest request for a plan, counting the source's timers that are due.
	Requested(owner plan.SourceID) uint64
	// Planned reports whether the requests up to that number which may concern the source are done.
	Planned(owner plan.SourceID, through uint64) bool
}

// round keeps a source's requests from being admitted until all that came with them are known.
// It waits only for what had begun before it, so a source that never rests is still served.
type round struct {
	requests []*request
	// next came after the round began.
	next  []*request
	began time.Time
	// through is set once announced is.
	announced bool
	through   uint64
	extended  bool
}

// enqueue lets a sender's request straight in where nothing counts its Nodes, as its claims come in no order.
func (l *Ledger) enqueue(r *request) {
	l.lastTicket++
	r.ticket, l.queue = l.lastTicket, append(l.queue, r)
	r.counted = r.joining || r.owner.Kind.Traits().Streaming && !slices.ContainsFunc(r.accounts, func(a *account) bool { return !a.HaltAbove.Unlimited })
	if !r.counted {
		l.addToRound(r)
	}
	l.markDirty()
}

func (l *Ledger) addToRound(r *request) {
	r.counted = false
	if current := l.rounds[r.group()]; current != nil {
		current.next = append(current.next, r)
	} else {
		l.rounds[r.group()] = &round{requests: []*request{r}, began: l.Clock.Now()}
	}
}

func (l *Ledger) advanceRounds(now time.Time) {
	for group, r := range l.rounds {
		if now.Sub(r.began) < roundDelay || !r.announced && !l.Progress.Announced(group, r.began.Add(roundDelay)) {
			continue
		}
		if !r.announced {
			r.announced, r.through = true, l.Progress.Requested(group)
		}
		switch {
		case !l.Progress.Planned(group, r.through):
		case len(r.next) == 0:
			l.finishRound(r.requests)
			delete(l.rounds, group)
		case !r.extended:
			// The first Node of a bulk change began the round, and should not get ahead of the others for that.
			*r = round{requests: append(r.requests, r.next...), began: now, extended: true}
		default:
			l.finishRound(r.requests)
			*r = round{requests: r.next, began: now}
		}
	}
}

// finishRound orders the Nodes that asked together by name, so that `plan` can foresee which get room.
func (l *Ledger) finishRound(requests []*request) {
	requests = slices.DeleteFunc(requests, func(r *request) bool { return r.withdrawn })
	slices.SortStableFunc(requests, func(a, b *request) int { return cmp.Compare(a.node.Name, b.node.Name) })
	for _, r := range requests {
		r.counted = true
	}
	l.sendToBack(requests...)
	l.dirty = true
}

func (l *Ledger) sendToBack(requests ...*request) {
	for _, r := range requests {
		l.lastTicket++
		r.ticket = l.lastTicket
	}
	slices.SortFunc(l.queue, func(a, b *request) int { return cmp.Compare(a.ticket, b.ticket) })
}
