package planner

import (
	"cmp"
	"maps"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// requestLog numbers the sources' requests for plans, so that one can wait for those made so far and for no later one.
type requestLog struct {
	last uint64
	// unplanned is by sender, and has all other kinds under the zero source, as a change to one may concern another.
	unplanned map[plan.SourceID]map[string]span
	// timers has, by Node, when each source's answer changes with no request.
	timers map[string]map[plan.SourceID]time.Time
}

// span has the first and last numbers of a Node's open requests.
type span struct{ first, last uint64 }

func queueOf(id plan.SourceID) plan.SourceID {
	if id.Kind.Traits().Streaming {
		return id.Owner()
	}
	return plan.SourceID{}
}

func (l *requestLog) open(by plan.SourceID, node string) {
	if l.unplanned == nil {
		l.unplanned = map[plan.SourceID]map[string]span{}
	}
	if by = queueOf(by); l.unplanned[by] == nil {
		l.unplanned[by] = map[string]span{}
	}
	l.last++
	l.unplanned[by][node] = span{cmp.Or(l.unplanned[by][node].first, l.last), l.last}
}

// close follows a plan that began after the request with that number.
func (l *requestLog) close(node string, through uint64, timers map[plan.SourceID]time.Time) {
	if l.timers == nil {
		l.timers = map[string]map[plan.SourceID]time.Time{}
	}
	if delete(l.timers, node); len(timers) > 0 {
		l.timers[node] = maps.Clone(timers)
	}
	for by, nodes := range l.unplanned {
		if s := nodes[node]; s.last > through {
			nodes[node] = span{max(s.first, through+1), s.last}
		} else if delete(nodes, node); len(nodes) == 0 {
			delete(l.unplanned, by)
		}
	}
}

func (l *requestLog) done(by plan.SourceID, through uint64) bool {
	for _, s := range l.unplanned[by] {
		if s.first <= through {
			return false
		}
	}
	return true
}

// progress implements nodebudget.Progress.
type progress struct{ *Cluster }

func (p progress) Announced(owner plan.SourceID, by time.Time) bool {
	for announcer := range implementing[source.Announcer](p.providers) {
		if !announcer.Announced(owner, by) {
			return false
		}
	}
	return true
}

// Requested makes a request of each timer that is due, as one claim may expire on every Node at once.
func (p progress) Requested(owner plan.SourceID) uint64 {
	var due []string
	now := p.sources.clock.Now()
	p.tracker.mu.Lock()
	for name, timers := range p.tracker.requests.timers {
		if at, set := timers[owner]; set && !at.After(now) {
			due = append(due, name)
		}
	}
	p.tracker.mu.Unlock()
	p.tracker.sourcesChanged(owner, source.Bulk, due...)

	p.tracker.mu.Lock()
	defer p.tracker.mu.Unlock()
	return p.tracker.requests.last
}

func (p progress) Planned(owner plan.SourceID, through uint64) bool {
	p.tracker.mu.Lock()
	defer p.tracker.mu.Unlock()
	return p.tracker.requests.done(plan.SourceID{}, through) && p.tracker.requests.done(queueOf(owner), through)
}
