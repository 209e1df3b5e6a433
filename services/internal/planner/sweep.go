package planner

import (
	"sync"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// sweep passes requests to plan on, and knows which bulk ones are still open.
type sweep struct {
	replan  func(node string, by plan.SourceID, urgency source.Urgency)
	history *history

	mu sync.Mutex
	// open gives the number of each Node's latest bulk request.
	open map[string]uint64
	last uint64
}

// Node implements source.Replanner.
func (s *sweep) Node(name string, by plan.SourceID, urgency source.Urgency) {
	s.history.sourceChanged(name)
	s.request(by, urgency, name)
}

// All implements source.Replanner.
func (s *sweep) All() {
	names := s.history.names()
	s.history.sourceChanged(names...)
	s.request(plan.SourceID{}, source.Bulk, names...)
}

func (s *sweep) request(by plan.SourceID, urgency source.Urgency, names ...string) {
	s.mu.Lock()
	s.last++
	for _, name := range names {
		// Budgets and pauses wait for a sweep, and a busy sender must not keep one open.
		if urgency == source.Bulk && by.Kind != plan.Sender {
			s.open[name] = s.last
		}
	}
	s.mu.Unlock()
	for _, name := range names {
		s.replan(name, by, urgency)
	}
}

// begin returns a function that closes the requests made for the Node so far.
func (s *sweep) begin(name string) (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	request := s.open[name]
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.open[name] == request {
			delete(s.open, name)
		}
	}
}

func (s *sweep) done() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open) == 0
}
