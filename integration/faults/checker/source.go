package checker

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// Wish is one state of a source. The zero Wish wants nothing.
type Wish struct {
	Nodes   []string
	Entries Entries
	// TTL, if not 0, ends the wish.
	TTL time.Duration
}

// step is a wish, or the expiry of the one before it.
type step struct {
	Wish
	notBefore time.Time
	// stored is zero unless the step was accepted, and lost unless a store has gone since.
	proposed, stored, lost time.Time
}

func (s step) on(node string) Entries {
	if slices.Contains(s.Nodes, node) {
		return s.Entries
	}
	return nil
}

// Source is the history of a Machine, rule or claim that has some keys to itself.
// A Node may skip steps, but it must show one whole step, and never an earlier one.
type Source struct {
	name string
	keys []string

	mu    *sync.Mutex
	steps []step
	// accepted is the latest step known to be stored. Later ones may or may not be.
	accepted int
	// Steps before lostBefore may have gone with a store.
	lostBefore int
	// Steps from pausedFrom on, if it is not 0, were proposed during a pause that still lasts.
	pausedFrom int
}

// Propose must be called before the wish is sent. Call accepted once it is known to be stored.
func (s *Source) Propose(wish Wish) (accepted func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	place := len(s.steps)
	s.steps = append(s.steps, step{Wish: wish, proposed: time.Now()})
	if wish.TTL != 0 {
		s.steps = append(s.steps, step{notBefore: time.Now().Add(wish.TTL)})
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.accepted, s.steps[place].stored = max(s.accepted, place), time.Now()
	}
}

// Lost lets Nodes stay as they are, because the steps so far may have been wiped, or
// replaced by a backup. No Node may go back to the step that the backup has.
func (s *Source) Lost() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; s.lostBefore < len(s.steps); s.lostBefore++ {
		s.steps[s.lostBefore].lost = time.Now()
	}
}

func (s *Source) lost() bool { return s.accepted < s.lostBefore }

// shows reports whether the Node is at a step, apart from the excused keys.
func (s *Source) shows(place int, n *nodeModel, excused func(key string) bool) bool {
	wanted := s.steps[place].on(n.name)
	return !time.Now().Before(s.steps[place].notBefore) &&
		!slices.ContainsFunc(s.keys, func(key string) bool { return !excused(key) && !n.entries.agrees(wanted, key) })
}

func nothingExcused(string) bool { return false }

// advance returns the earliest step from floor on that explains the Node.
func (s *Source) advance(floor int, n *nodeModel) (int, error) {
	for place := floor; place < len(s.steps); place++ {
		if !s.shows(place, n, n.excused) {
			continue
		}
		if s.pausedFrom != 0 && place >= s.pausedFrom {
			return place, fmt.Errorf("%s: %s went on to step %d, and has been paused since step %d", Paused, s.name, place, s.pausedFrom-1)
		}
		return place, nil
	}
	shown := n.entries.only(s.keys)
	if len(shown) == 0 {
		return floor, fmt.Errorf("%s: the entries of %s went, and it has wanted some ever since step %d", UnknownIsNotEmpty, s.name, floor)
	}
	for place := floor - 1; place > 0; place-- {
		if s.shows(place, n, n.excused) {
			return floor, fmt.Errorf("%s: %s went from step %d back to step %d, %v", NeverBackwards, s.name, floor, place, shown)
		}
	}
	return floor, fmt.Errorf("%s: %v is no whole step of %s, which was at step %d, %v", OneWrite, shown, s.name, floor, s.steps[floor].on(n.name))
}

// settled returns nil if the Node shows a step at which the source may have come to rest.
func (s *Source) settled(floor int, n *nodeModel) error {
	first, excused := max(floor, s.accepted), nothingExcused
	if s.lost() {
		first, excused = floor, n.excused
	}
	for place := first; place < len(s.steps); place++ {
		if s.steps[place].TTL == 0 && s.shows(place, n, excused) {
			return nil
		}
	}
	return fmt.Errorf("%s has %v, and %s is at step %d, %v (TTL %s)",
		n.name, n.entries.only(s.keys), s.name, first, s.steps[first].on(n.name), s.steps[first].TTL)
}
