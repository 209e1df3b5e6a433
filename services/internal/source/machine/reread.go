package machine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/clock"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

const (
	liveReadTimeout = 10 * time.Second
	liveReadRetry   = 2 * time.Second

	beingReread = "the Machine is being read afresh, because another writer changed one of its entries"
)

// drift is an entry as another writer left it.
type drift struct {
	plan.Entry
	present bool
}

// driftOf lists the entries that the source would revert. Cluster API's own
// controller may have written them from a newer Machine than the cache holds.
// An entry that is as labelsync wrote it, for any source, is not among them, so a plain edit costs no read.
func driftOf(wanted plan.Source, subject source.Subject) []drift {
	recorded, _ := subject.Record.Source(anyMachine)
	var drifts []drift
	compare := func(key plan.Key, goal drift) {
		now := drift{Entry: plan.Entry{Key: key}}
		now.Value, now.present = plan.Lookup(subject.Node, key)
		written := drift{Entry: plan.Entry{Key: key}}
		if prior, found := recorded.Entry(key); found && !prior.Owed {
			written = drift{prior.Entry, true}
		}
		overridden := slices.ContainsFunc(subject.Record.Overrides, func(o plan.Override) bool { return o.Key.Covers(key) && o.Until.After(subject.Now) })
		if now != goal && now != written && !overridden && !now.writtenForAnother(subject.Record) {
			drifts = append(drifts, now)
		}
	}
	for _, want := range wanted.Wants {
		if want.Mode == plan.Enforce && plan.ValidateKey(plan.Machine, want.Key) == nil {
			compare(want.Key, drift{want.Entry, true})
		}
	}
	for _, prior := range recorded.Entries {
		if prior.Owned && !slices.ContainsFunc(wanted.Wants, func(w plan.Want) bool { return w.Key == prior.Key }) {
			compare(prior.Key, drift{Entry: plan.Entry{Key: prior.Key}})
		}
	}
	return drifts
}

// writtenForAnother reports whether the value is one that labelsync set for a rule or claim.
func (d drift) writtenForAnother(record plan.Record) bool {
	return d.present && slices.ContainsFunc(record.Sources, func(s plan.RecordedSource) bool {
		prior, _ := s.Entry(d.Key)
		return s.Kind != plan.Machine && prior.Owned && prior.Value == d.Value
	})
}

// fallsToAnother reports whether a rule or claim decides the entry while the Machine leaves it
// open. The Machine only keeps its precedence over what the record gives it.
func (d drift) fallsToAnother(record plan.Record) bool {
	recorded, _ := record.Source(anyMachine)
	if prior, found := recorded.Entry(d.Key); found && !prior.Owed {
		return false
	}
	return slices.ContainsFunc(record.Sources, func(s plan.RecordedSource) bool {
		prior, _ := s.Entry(d.Key)
		return prior.Owned
	})
}

// rereads reads a Machine afresh before one of its entries is reverted.
type rereads struct {
	// read returns nil for a Machine that is gone. done is told when it has returned.
	read  func(*machine) (*machine, error)
	done  func(node string)
	clock clock.PassiveClock

	// mu guards each Node's reread.
	mu sync.Mutex
}

// reread is the state of one Node that has drifted, or whose Machine the cache is behind on.
type reread struct {
	// confirmed was on the Node before the last good read began.
	confirmed []drift
	reading   bool
	failure   error
	retryAt   time.Time
	// fresh stands in for stale until the cache catches up. It is nil if the Machine is gone.
	stale, fresh *machine
}

// freshest replaces the Machine, among cached, of which a live read has shown a later state.
func (r *rereads) freshest(nodeState *source.NodeState, cached []*machine) []*machine {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := source.PeekState[reread](nodeState)
	if state == nil || state.stale == nil {
		return cached
	}
	i := slices.IndexFunc(cached, func(m *machine) bool { return m.id() == state.stale.id() })
	switch {
	case i < 0 || !state.outdates(cached[i]):
		state.stale, state.fresh = nil, nil
	case state.fresh == nil:
		return slices.Delete(cached, i, i+1)
	default:
		cached[i] = state.fresh
	}
	return cached
}

// outdates reports whether the live read has shown a later state of m.
func (state *reread) outdates(m *machine) bool {
	switch {
	case m == nil || state.stale == nil || m.id() != state.stale.id():
		return false
	case state.fresh == nil:
		return m.UID == state.stale.UID
	}
	return older(m, state.fresh)
}

func older(a, b *machine) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err == nil && order < 0
}

// confirm holds back what the answer would revert until m has been read afresh.
// It never blocks, and returns when to ask again after a failed read.
func (r *rereads) confirm(a *answer, m *machine, subject source.Subject) (retryAt time.Time) {
	var drifts []drift
	if m != nil && a.source.State == plan.Active {
		drifts = driftOf(a.source, subject)
	}
	if len(drifts) == 0 && source.PeekState[reread](subject.State) == nil {
		return time.Time{}
	}
	state := source.StateOf[reread](subject.State)
	r.mu.Lock()
	defer r.mu.Unlock()
	// The read ended while the answer was being made, and has asked for another plan.
	if len(drifts) > 0 && state.outdates(m) {
		a.await(beingReread)
		return time.Time{}
	}
	state.confirmed = slices.DeleteFunc(state.confirmed, func(d drift) bool { return !slices.Contains(drifts, d) })
	unconfirmed := slices.DeleteFunc(slices.Clone(drifts), func(d drift) bool { return slices.Contains(state.confirmed, d) })
	if len(unconfirmed) == 0 {
		state.failure = nil
		if len(drifts) == 0 && !state.reading && state.stale == nil {
			*state = reread{}
		}
		return time.Time{}
	}
	if !state.reading && (state.failure == nil || !subject.Now.Before(state.retryAt)) {
		state.reading = true
		go r.refresh(subject.Node.Name, state, m, drifts)
	}
	if state.failure == nil {
		a.await(beingReread)
		return time.Time{}
	}
	a.markUnconfirmed(unconfirmed, fmt.Sprintf("the Machine must be read afresh before this is reverted: %v", state.failure))
	// The Machine's other changes must not land beside the value of a source that it outranks.
	if slices.ContainsFunc(unconfirmed, func(d drift) bool { return d.fallsToAnother(subject.Record) }) {
		a.hold(a.source.Reason)
	}
	if state.reading {
		return time.Time{}
	}
	return state.retryAt
}

// markUnconfirmed leaves the drifted entries alone and lets the Machine's other changes land.
func (a *answer) markUnconfirmed(drifts []drift, reason string) {
	a.holdsGates, a.source.Reason = true, reason
	for _, d := range drifts {
		a.source.Wants = slices.DeleteFunc(a.source.Wants, func(w plan.Want) bool { return w.Key == d.Key })
		a.source.Wants = append(a.source.Wants, plan.Want{Entry: plan.Entry{Key: d.Key}, Mode: plan.Unknown, Reason: reason})
		a.notes = append(a.notes, plan.Note{Reason: plan.ReasonSourceUnknown, Source: a.source.ID, Key: d.Key, Message: reason})
	}
}

func (r *rereads) refresh(node string, state *reread, m *machine, drifts []drift) {
	fresh, err := r.read(m)
	r.mu.Lock()
	state.reading, state.retryAt = false, r.clock.Now().Add(liveReadRetry)
	switch {
	case err == nil:
		state.confirmed, state.failure, state.stale, state.fresh = drifts, nil, m, fresh
	case state.failure == nil: // later errors differ in detail only, and would each be reported
		state.failure = err
	}
	r.mu.Unlock()
	r.done(node)
}

func (f *factory) readLive(ctx context.Context, m *machine) (*machine, error) {
	select {
	case f.liveReads <- struct{}{}:
		defer func() { <-f.liveReads }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, liveReadTimeout)
	defer cancel()
	fresh, _, err := f.machines.GetLive(ctx, m.Namespace, m.Name)
	return fresh, err
}
