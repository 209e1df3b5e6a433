package watcher

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner"
)

type loopFixture struct {
	loopDamper
	generation planner.Generation
	now        time.Time
	notes      []plan.Note
	written    int
}

// try makes one write for the sources, if it is not deferred.
func (s *loopFixture) try(writers ...plan.SourceID) bool {
	decision := s.evaluate(s.generation, func() []plan.SourceID { return writers }, s.now)
	if s.notes = decision.notes; len(writers) == 0 || !decision.notBefore.IsZero() {
		return false
	}
	s.markPublished(decision)
	s.landed(s.now)
	s.written++
	return true
}

// run calls step ten times a second.
func (s *loopFixture) run(d time.Duration, step func(tick int)) {
	for tick := range int(d / (100 * time.Millisecond)) {
		s.now = s.now.Add(100 * time.Millisecond)
		step(tick)
	}
}

func TestALoopIsDampedThroughHeartbeatsAndDelaysNoOtherSource(t *testing.T) {
	s, pair := loopFixture{now: noon}, []plan.SourceID{claimOf(greedy, "a"), {Kind: plan.Rule, Name: "b"}}
	s.run(time.Hour, func(tick int) {
		if tick%100 == 0 {
			s.generation.Node++
		}
		s.try(pair[s.written%2])
	})
	if s.written > 50 || s.written < 30 {
		t.Errorf("%d writes in an hour, want 30 to 50", s.written)
	}
	if len(s.notes) != 2 || !strings.Contains(s.notes[0].Message, "rule/b, sender/greedy (claim a)") {
		t.Errorf("the notes are %v", s.notes)
	}
	if !s.damps(pair[0]) || s.damps(polite) {
		t.Error("the wrong sources count as damped")
	}
	if s.try(pair...) || !s.try(pair[0], polite) || !s.try(claimOf(greedy, "another")) {
		t.Error("only a write for the loop alone may be deferred")
	}

	s.generation.Sources++
	if !s.try(pair[0]) || !s.try(pair[1]) {
		t.Error("the end of the loop is deferred")
	}
	if s.try(); len(s.notes) > 0 {
		t.Errorf("a loop that has ended is reported: %v", s.notes)
	}
	s.now = s.now.Add(time.Hour)
	if s.try(); s.streaks != nil || s.rates != nil {
		t.Error("a loop is remembered for ever")
	}
}

func TestALoopThroughAnOutsideSystemGetsOneWriteASecond(t *testing.T) {
	s := loopFixture{now: noon}
	s.run(10*time.Minute, func(tick int) {
		s.generation.Sources++
		s.try(claimOf(greedy, strconv.Itoa(tick)))
	})
	if want := trackFromWrites + writeBurst + 600; s.written > want || s.written < want-2 {
		t.Errorf("%d writes in ten minutes, want about %d", s.written, want)
	}
	if len(s.notes) != 1 || s.notes[0].Source != greedy || !s.try(polite) {
		t.Errorf("the notes are %v, or another sender waits", s.notes)
	}
}

func TestFlapsAndChainsAreNoLoops(t *testing.T) {
	s := loopFixture{now: noon}
	for range 600 {
		s.now = s.now.Add(time.Second)
		s.generation.Node++
		for link := range 10 {
			if !s.try(plan.SourceID{Kind: plan.Rule, Name: strconv.Itoa(link)}) || len(s.notes) > 0 {
				t.Fatalf("a write was deferred, or reported: %v", s.notes)
			}
		}
	}
}
