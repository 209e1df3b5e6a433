package claimstore

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/labelsync/labelsync/services/internal/claim"
)

// Result counts what became of the claims that one event names.
type Result struct {
	Stored, Stale, Duplicate int
	// Ended counts the claims that an inventory ended by leaving them out.
	Ended int
	// Failed says why each set or release of a OneByOne event was turned down.
	Failed []error
}

// RefusedError means that an event was turned down, and nothing was stored. It wraps
// claim.ErrOtherNode, a *claim.ForceError, a *claim.FieldError, a *LimitError, a *QuotaError or a *TooLargeError.
type RefusedError struct {
	// Event is the event's place in the batch.
	Event int
	Err   error
}

func (e *RefusedError) Error() string { return e.Err.Error() }
func (e *RefusedError) Unwrap() error { return e.Err }

// Apply stores a batch of one sender's events, and returns a Result for each.
// The batch is checked whole first. After any error but a *RefusedError a part
// may have been stored, and the batch should be sent again.
func (s *Store) Apply(ctx context.Context, events ...claim.Event) ([]Result, error) {
	if err := s.conn.Connected(); err != nil {
		return nil, err
	}
	if len(events) == 0 {
		return nil, nil
	}
	index, err := s.indexOf(ctx, events[0].Sender)
	if err != nil {
		return nil, err
	}
	b := &batch{store: s, index: index, drafts: map[claim.ID]*draft{}}
	defer b.unreserve(math.MaxInt)
	for i, event := range events {
		// Events that came together count as arriving in their order.
		if i > 0 && event.Arrived.Equal(events[i-1].Arrived) {
			event.Arrived = b.items[i-1].Arrived.Add(time.Nanosecond)
		}
		proposals, err := event.Proposals()
		if err != nil {
			return nil, &RefusedError{i, err}
		}
		b.items = append(b.items, &item{Event: event, place: i, proposals: proposals})
	}
	for _, stage := range []func(context.Context) error{b.findRepeats, b.read, b.decide, b.write, b.remember} {
		if err := stage(ctx); err != nil {
			return nil, err
		}
	}
	return b.results(), nil
}

// ApplyBytes estimates the memory that Apply needs for the stored claims that the events reach.
func (s *Store) ApplyBytes(ctx context.Context, events ...claim.Event) (int, error) {
	const perDraft, perStoredByte = 1 << 10, 4
	if len(events) == 0 {
		return 0, nil
	}
	sender := events[0].Sender
	index, err := s.indexOf(ctx, sender)
	bytes, inventory := 0, 0
	add := func(cluster, name string) {
		bytes += perDraft + perStoredByte*index.bytesOf(claimKey(claim.ID{Cluster: cluster, Sender: sender, Name: name}))
	}
	for _, event := range events {
		for _, set := range event.Sets {
			add(set.Cluster, set.Name)
		}
		for _, release := range event.Releases {
			add(release.Cluster, release.Name)
		}
		if event.Replace != nil {
			usage := index.usage()
			inventory = ScanBytes + perDraft*usage.Claims + 2*usage.KeyBytes
		}
	}
	return bytes + inventory, err
}

// item is one event of a batch.
type item struct {
	claim.Event
	place     int
	proposals []claim.Proposal
	// key is empty for an event that need not be remembered.
	key    string
	repeat bool
	failed []error
}

// findRepeats marks the events that were stored before, or come twice in the batch.
func (b *batch) findRepeats(ctx context.Context) error {
	keys := map[string]bool{}
	for _, it := range b.items {
		if !it.Fresh {
			it.key = eventKey(it.Event)
			it.repeat, keys[it.key] = keys[it.key], true
		}
	}
	return each(ctx, b.items, func(ctx context.Context, it *item) error {
		if it.key == "" || it.repeat {
			return nil
		}
		seen, err := b.store.events.get(ctx, it.key)
		it.repeat = len(seen.data) > 0
		return err
	})
}

// remember comes last, so that an event that failed half way is no repeat when it is sent again.
func (b *batch) remember(ctx context.Context) error {
	mark := fmt.Appendf(nil, `{"v":%d}`, format)
	return each(ctx, b.items, func(ctx context.Context, it *item) (err error) {
		if it.key != "" && !it.repeat {
			_, err = b.store.events.put(ctx, it.key, mark)
		}
		return err
	})
}

func (b *batch) results() []Result {
	results := make([]Result, len(b.items))
	for i, it := range b.items {
		switch results[i].Failed = it.failed; {
		case it.repeat:
			results[i].Duplicate = max(1, len(it.proposals))
		case it.Replace != nil && len(it.proposals) == 0:
			results[i].Stored = 1
		}
	}
	for _, d := range b.ordered {
		for _, step := range d.steps {
			step.count(&results[step.item.place])
		}
	}
	return results
}
