package claimstore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
)

// draft is one claim on its way from a stored version to the next.
type draft struct {
	id claim.ID
	// stored has no data, only the revision to replace.
	stored entry
	// keepEntries means that a delayed release will write the stored claim's entries again.
	keepEntries bool
	// storedBytes and bytes are what the stored version and version count against the quota.
	storedBytes, bytes, contentBytes int
	// guessed means that stored came from the index.
	guessed    bool
	unreadable error
	steps      []*step
	// version is the stored one after the steps, or nil.
	version *claim.Version
}

type outcome uint8

const (
	outcomeStale outcome = iota
	outcomeStored
	outcomeDuplicate
	outcomeFailed
)

// step is one event's proposal for one claim.
type step struct {
	item    *item
	version claim.Version
	// swept marks a set that a later inventory left out, and leftOut an inventory's own release.
	swept, leftOut bool
	outcome        outcome
	err            error
}

// after returns the version that follows current, and notes the outcome.
func (s *step) after(current *claim.Version) *claim.Version {
	next, err := claim.Next(current, s.version)
	switch s.err = nil; {
	case err != nil:
		s.outcome, s.err = outcomeFailed, err
	case s.repeats(current):
		s.outcome = outcomeDuplicate
	case next == nil || s.swept:
		s.outcome = outcomeStale
	default:
		s.outcome = outcomeStored
		return next
	}
	return current
}

// repeats catches an event that is not remembered yet. An inventory that is sent
// again writes all its claims again, or its sweep would be later than they are.
func (s *step) repeats(current *claim.Version) bool {
	return current != nil && s.item.key != "" && s.item.Replace == nil &&
		current.Cause.Source == s.version.Cause.Source && current.Cause.ID == s.version.Cause.ID &&
		current.Scope.OwnNode == s.version.Scope.OwnNode && s.version.Arrived.Sub(current.Arrived) < claim.Memory
}

func (s *step) count(result *Result) {
	switch {
	// An operator who ends all claims must hear of one that stays.
	case s.leftOut && (!s.item.ByHand || s.outcome != outcomeStale):
		result.Ended += count(s.outcome == outcomeStored)
	case s.outcome == outcomeStored:
		result.Stored++
	case s.outcome == outcomeStale:
		result.Stale++
	case s.outcome == outcomeDuplicate:
		result.Duplicate++
	default:
		result.Failed = append(result.Failed, s.err)
	}
}

// start takes the steps again from a stored version.
func (d *draft) start(stored entry) (err error) {
	d.stored, d.guessed = entry{key: stored.key, revision: stored.revision}, false
	if d.version, err = decode[claim.Version](stored); err != nil {
		return fmt.Errorf("claim %q: %w", d.id.Name, err)
	}
	if d.storedBytes = chargeFor(stored.key, len(stored.data)); len(d.steps) == 0 {
		d.bytes, d.contentBytes = d.storedBytes, contentBytes(d.version)
	}
	// Whatever else follows replaces the entries, so a batch need not hold them.
	if d.version != nil && d.version.Claim != nil && !d.keepEntries {
		d.version.Claim, d.version.Invalid = &api.Claim{Node: api.ClaimTarget{Name: d.version.Claim.Node.Name}}, nil
	}
	for _, s := range d.steps {
		d.version = s.after(d.version)
	}
	return nil
}

func (d *draft) reread(ctx context.Context, store *Store) error {
	stored, err := store.claims.get(ctx, d.stored.key)
	if err != nil {
		return err
	}
	return d.start(stored)
}

func (d *draft) changed() bool {
	return slices.ContainsFunc(d.steps, func(s *step) bool { return s.outcome == outcomeStored })
}

func (d *draft) write(ctx context.Context, b *batch) error {
	for d.changed() {
		data, err := encode(d.version)
		if err != nil {
			return err
		}
		written, err := b.store.claims.swap(ctx, d.stored, data)
		if err == nil {
			b.index.put(written, d.version)
		}
		if !errors.Is(err, errRace) {
			return err
		}
		if err := d.reread(ctx, b.store); err != nil {
			return err
		}
	}
	// The index was behind, and the claim is another Node's after all.
	for _, s := range d.steps {
		if s.err != nil && !s.item.OneByOne && !s.leftOut {
			return &RefusedError{s.item.place, s.err}
		}
	}
	return nil
}
