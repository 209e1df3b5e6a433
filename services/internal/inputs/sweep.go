package inputs

import (
	"sync"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// sweep passes requests to plan on, and knows which bulk ones are still open.
type sweep struct {
	replan func(node string, urgency source.Urgency)
	nodes  func() []string

	mu sync.Mutex
	// open gives the number of each Node's latest bulk request.
	open map[string]uint64
	last uint64
}

// Node implements source.Replanner.
func (s *sweep) Node(name string, _ plan.SourceID, urgency source.Urgency) {
	if urgency == source.Bulk {
		s.request(name)
		return
	}
	s.replan(name, urgency)
}

// All implements source.Replanner.
func (s *sweep) All() { s.request(s.nodes()...) }

func (s *sweep) request(names ...string) {
	s.mu.Lock()
	s.last++
	for _, name := range names {
		s.open[name] = s.last
	}
	s.mu.Unlock()
	for _, name := range names {
		s.replan(name, source.Bulk)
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
