package nodebudget

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

const (
	roundPoll  = 5 * time.Millisecond
	storeRetry = tick / 4
	// After a decision, the next waits this many times as long as that took.
	restFactor = 3
)

// Run decides, and keeps the Store current, until ctx ends. An admission is usable
// only once it is stored, so that a new leader counts the writes that the old one began.
func (l *Ledger) Run(ctx context.Context) {
	wakeups := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[struct{}]{Clock: l.Clock})
	context.AfterFunc(ctx, wakeups.ShutDown)
	l.mu.Lock()
	l.wakeups = wakeups
	l.mu.Unlock()
	saver := &saver{Ledger: l}
	for wakeups.Add(struct{}{}); ; {
		wakeup, _ := wakeups.Get()
		if ctx.Err() != nil {
			return
		}
		began := l.Clock.Now()
		next := l.step(began)
		pause := restFactor * l.Clock.Since(began)
		if !saver.sync(ctx) {
			pause = storeRetry
		}
		select {
		case <-ctx.Done():
		case <-l.Clock.After(pause):
		}
		wakeups.AddAfter(wakeup, next.Sub(l.Clock.Now()))
		wakeups.Done(wakeup)
	}
}

// step returns when it is due again.
func (l *Ledger) step(now time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advanceRounds(now)
	l.decideIfDue(now)
	if len(l.rounds) > 0 {
		return now.Add(roundPoll)
	}
	return plan.Earliest(l.dueAt, now.Add(tick))
}

// saver is the part of Run that talks to the Store.
type saver struct {
	*Ledger
	saved   state.Places
	savedAt time.Time
}

// sync loads the places once they matter, and then saves them when that is due. It reports whether the Store works.
func (s *saver) sync(ctx context.Context) bool {
	s.mu.Lock()
	// A place that has been freed can wait for a tick: a stale one only withholds room.
	load, save := !s.loaded && s.hasPlaces(), s.loaded && (s.awaited || s.storeErr != nil || s.unsaved && s.Clock.Since(s.savedAt) >= tick)
	s.mu.Unlock()
	if s.Store == nil || !load && !save {
		return s.noteResult(nil)
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if load {
		return s.noteResult(s.load(ctx))
	}
	return s.noteResult(s.save(ctx))
}

func (s *saver) load(ctx context.Context) (err error) {
	if s.saved, err = s.Store.Load(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.restore(s.saved, s.Clock.Now())
	s.loaded = true
	s.markDirty()
	return nil
}

func (s *saver) save(ctx context.Context) error {
	s.mu.Lock()
	places, failed := s.snapshot(s.Clock.Now()), s.storeErr != nil
	awaited := slices.DeleteFunc(slices.Clone(s.queue), func(r *request) bool { return !r.admitted || r.usable })
	s.unsaved, s.awaited = false, false
	s.mu.Unlock()

	if failed || !equality.Semantic.DeepEqual(places, s.saved) {
		if err := s.Store.Save(ctx, places); err != nil {
			return err
		}
	}
	s.saved, s.savedAt = places, s.Clock.Now()

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range awaited {
		if r.admitted {
			r.usable = true
			s.Replan(r.node.Name, r.group(), source.Urgent)
		}
	}
	return nil
}

// noteResult keeps the first error of an outage, as each new text would be reported anew.
func (s *saver) noteResult(err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if (err == nil) != (s.storeErr == nil) {
		s.storeErr = err
		s.markDirty()
		for _, r := range s.queue {
			if r.admitted && !r.usable {
				s.Replan(r.node.Name, r.group(), source.Urgent)
			}
		}
	}
	return err == nil
}
