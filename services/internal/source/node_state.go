package source

import (
	"iter"
	"sync"
)

// NodeState is what is kept for as long as one Node object exists. A Node that is deleted,
// or replaced by another of its name, takes its NodeState with it.
//
// It holds one value of each type, so a package's unexported type is its own key.
// What is in a value is for its owner to guard.
type NodeState struct {
	mu     sync.Mutex
	values []any
}

// StateOf returns the Node's T, which starts as zero. A nil state keeps nothing.
func StateOf[T any](s *NodeState) *T { return stateOf[T](s, true) }

// PeekState returns nil if StateOf has made no T for the Node, or state is nil.
func PeekState[T any](s *NodeState) *T { return stateOf[T](s, false) }

func stateOf[T any](s *NodeState, create bool) (value *T) {
	if s == nil {
		s = &NodeState{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, held := range s.values {
		if value, found := held.(*T); found {
			return value
		}
	}
	if create {
		value = new(T)
		s.values = append(s.values, value)
	}
	return value
}

// NodeStates holds the NodeState of each Node of a cluster. Only the planner adds and
// deletes. The zero value is empty, and any method may be called under any lock.
type NodeStates struct {
	mu     sync.RWMutex
	byName map[string]*NodeState
}

// Get returns nil if there is no such Node.
func (s *NodeStates) Get(name string) *NodeState {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byName[name]
}

// Add starts a new state, in place of any that the name had.
func (s *NodeStates) Add(name string) *NodeState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName == nil {
		s.byName = map[string]*NodeState{}
	}
	s.byName[name] = &NodeState{}
	return s.byName[name]
}

// Delete drops the Node's state.
func (s *NodeStates) Delete(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byName, name)
}

// AllStates yields the name and T of each Node that has one, in no order. No lock is held
// during the loop's body, so a Node that comes or goes meanwhile may or may not be seen.
func AllStates[T any](s *NodeStates) iter.Seq2[string, *T] {
	return func(yield func(string, *T) bool) {
		s.mu.RLock()
		for name, state := range s.byName {
			s.mu.RUnlock()
			if value := PeekState[T](state); value != nil && !yield(name, value) {
				return
			}
			s.mu.RLock()
		}
		s.mu.RUnlock()
	}
}
