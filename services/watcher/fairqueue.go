package watcher

import (
	"container/list"
	"slices"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// request is one source's request to have a Node planned or written.
type request struct {
	// source is zero for what has no single source, such as a change to the Node or to the set of rules.
	source  plan.SourceID
	urgency source.Urgency
}

// newRequest counts all of a sender's claims as one source, and so all Machines.
func newRequest(by plan.SourceID, urgency source.Urgency) request {
	return request{health.Owner(by), urgency}
}

// mergeRequest keeps one request for each source, at its highest urgency.
func mergeRequest(requests []request, r request) []request {
	i := slices.IndexFunc(requests, func(old request) bool { return old.source == r.source })
	if i < 0 {
		return append(requests, r)
	}
	requests[i].urgency = max(requests[i].urgency, r.urgency)
	return requests
}

// fairQueue holds Node names. Sources take turns, and each source's bulk
// requests go after its others, as in API Priority and Fairness. In a queue
// ordered by priority alone, one busy source would starve the rest.
type fairQueue struct {
	// turns has the source whose turn is next first.
	turns    []*flow
	bySource map[plan.SourceID]*flow
	entries  map[string][]queueEntry
}

// flow is the waiting Nodes of one source.
type flow struct {
	source      plan.SourceID
	early, bulk list.List
}

type queueEntry struct {
	request
	in      *list.List
	element *list.Element
}

func newFairQueue() *fairQueue {
	return &fairQueue{bySource: map[plan.SourceID]*flow{}, entries: map[string][]queueEntry{}}
}

// push keeps the place of a Node that already waits for that source, unless the request is more urgent.
func (q *fairQueue) push(name string, r request, atFront bool) {
	entries := q.entries[name]
	if i := slices.IndexFunc(entries, func(e queueEntry) bool { return e.source == r.source }); i >= 0 {
		if entries[i].urgency >= r.urgency {
			return
		}
		entries[i].in.Remove(entries[i].element)
		entries = slices.Delete(entries, i, i+1)
	}
	f := q.bySource[r.source]
	if f == nil {
		f = &flow{source: r.source}
		q.bySource[r.source], q.turns = f, append(q.turns, f)
	}
	entry := queueEntry{request: r, in: &f.bulk}
	if r.urgency > source.Bulk {
		entry.in = &f.early
	}
	if entry.element = entry.in.PushBack(name); atFront {
		entry.in.MoveToFront(entry.element)
	}
	q.entries[name] = append(entries, entry)
}

func (q *fairQueue) remove(name string) {
	for _, entry := range q.entries[name] {
		entry.in.Remove(entry.element)
	}
	delete(q.entries, name)
}

// pop removes the next Node of the first source in turn whose request may go ahead.
func (q *fairQueue) pop(allowed func(request) bool) (name string, r request, found bool) {
	for i := 0; i < len(q.turns); i++ {
		f := q.turns[i]
		next := f.early.Front()
		if next == nil {
			next = f.bulk.Front()
		}
		if next == nil {
			delete(q.bySource, f.source)
			q.turns = slices.Delete(q.turns, i, i+1)
			i--
			continue
		}
		name, _ = next.Value.(string)
		entries := q.entries[name]
		if r = entries[slices.IndexFunc(entries, func(e queueEntry) bool { return e.element == next })].request; allowed(r) {
			q.remove(name)
			q.turns = append(slices.Delete(q.turns, i, i+1), f)
			return name, r, true
		}
	}
	return "", request{}, false
}
