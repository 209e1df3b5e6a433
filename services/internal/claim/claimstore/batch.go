package claimstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/claim"
)

// A batch of up to fewClaims is urgent: someone may be waiting for each.
const fewClaims = 10

// batch works out in memory what its events make of each claim, then writes each claim once.
type batch struct {
	store   *Store
	index   *senderIndex
	items   []*item
	drafts  map[claim.ID]*draft
	ordered []*draft
	// sweeps are the sender's stored ones if the batch has an inventory, and the batch's own.
	sweeps claim.Sweeps
	// growth is how many more live claims the sender has after the batch.
	growth int
	// freed is the bytes that the batch frees and has not used again, and reserved what it adds.
	freed, reserved, reservedEnded int
}

func (b *batch) draft(id claim.ID) *draft {
	if b.drafts[id] == nil {
		b.drafts[id] = &draft{id: id, stored: entry{key: claimKey(id)}}
		b.ordered = append(b.ordered, b.drafts[id])
	}
	return b.drafts[id]
}

// read finds the stored version of each claim that the batch may change.
func (b *batch) read(ctx context.Context) error {
	var inventories []claim.SweepID
	for _, it := range b.items {
		if it.repeat {
			continue
		}
		for _, proposal := range it.proposals {
			d := b.draft(proposal.ID)
			d.keepEntries = d.keepEntries || proposal.Release && !proposal.Ended(proposal.Arrived)
		}
		if it.Replace != nil {
			id, _ := it.Sweep()
			inventories = append(inventories, id)
		}
	}
	if len(inventories) > 0 {
		return b.readSender(ctx, inventories)
	}
	for chunk := range chunks(b.ordered, func(d *draft) int { return b.index.bytesOf(d.stored.key) }, maxBytesInFlight) {
		if err := each(ctx, chunk, b.readClaim); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) readClaim(ctx context.Context, d *draft) error {
	if guessed, known := b.index.guess(d.stored.key); known && d.start(guessed) == nil {
		d.guessed = true
		return nil
	}
	return d.reread(ctx, b.store)
}

// readSender keeps the claims that the batch names, and those that its inventories may end.
func (b *batch) readSender(ctx context.Context, inventories []claim.SweepID) error {
	arrived := slices.MinFunc(b.items, func(a, b *item) int { return a.Arrived.Compare(b.Arrived) }).Arrived
	return b.store.claims.scan(ctx, senderFilter(inventories[0].Sender), func(stored entry) {
		if id, isSweep := parseSweepKey(stored.key); isSweep {
			if sweep, _ := decode[claim.Sweep](stored); sweep != nil { // writing over an unreadable one fails
				b.sweeps.Put(id, *sweep)
			}
		}
		id, isClaim := parseClaimKey(stored.key)
		if d := b.drafts[id]; d != nil {
			d.unreadable = d.start(stored)
		} else if isClaim && slices.ContainsFunc(inventories, func(inventory claim.SweepID) bool { return inventory.Covers(id) }) {
			d = &draft{id: id}
			if d.unreadable = d.start(stored); d.unreadable != nil || d.version.Live(arrived) {
				b.drafts[id], b.ordered = d, append(b.ordered, d)
			}
		}
	})
}

// decide applies the events in memory, and refuses the batch if one may not land.
func (b *batch) decide(ctx context.Context) error {
	for _, it := range b.items {
		if it.repeat {
			continue
		}
		// An inventory makes room before it takes any.
		if it.Replace != nil {
			if err := b.sweep(it); err != nil {
				return err
			}
		}
		for _, proposal := range it.proposals {
			err := b.propose(ctx, it, proposal)
			if refused, is := errors.AsType[*RefusedError](err); is && it.OneByOne {
				it.failed = append(it.failed, refused.Err)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *batch) propose(ctx context.Context, it *item, proposal claim.Proposal) error {
	d := b.drafts[proposal.ID]
	if d.unreadable != nil {
		return d.unreadable
	}
	s := &step{item: it, version: proposal.Version}
	s.version.Bulk = it.Replace != nil || len(b.ordered) > fewClaims
	if !proposal.Release {
		// An inventory that left the claim out is a release, and so wins a tie.
		if it.Replace == nil && !d.version.Live(it.Arrived) {
			proposal.At = proposal.At.Add(-time.Nanosecond)
		}
		_, _, s.swept = b.sweeps.Ending(proposal.ID, it.Scope.OwnNode, proposal.Order)
		s.swept = s.swept || b.index.swept(proposal)
	}
	next := s.after(d.version)
	// Only a write proves a guess right.
	if s.outcome != outcomeStored && d.guessed {
		if err := d.reread(ctx, b.store); err != nil {
			return err
		}
		next = s.after(d.version)
	}
	if s.err != nil {
		return &RefusedError{it.place, s.err}
	}
	if s.outcome == outcomeStored {
		if err := b.admit(it, d, s, next); err != nil {
			return &RefusedError{it.place, err}
		}
	}
	d.version, d.steps = next, append(d.steps, s)
	return nil
}

func count(is bool) int {
	if is {
		return 1
	}
	return 0
}

// sweep ends the claims that the inventory leaves out.
func (b *batch) sweep(it *item) error {
	id, sweep := it.Sweep()
	release := sweep.Release(it.Scope)
	// An inventory may end any number of claims, past the quota too.
	if usage := b.index.usage(); usage.Bytes+usage.Claims*len(release.Cause.Source+release.Cause.ID)*maxEscapeBytes > b.store.MaxBytes {
		release.Cause = claim.ShortCause(release.Cause)
	}
	releaseData, err := encode(&release)
	if err != nil {
		return err
	}
	listed := make(map[claim.ID]bool, len(it.proposals))
	for _, proposal := range it.proposals {
		listed[proposal.ID] = true
	}
	var under, ending int
	for _, d := range b.ordered {
		if !id.Covers(d.id) || !sweep.Reaches(d.id.Cluster) {
			continue
		}
		if d.unreadable != nil {
			return d.unreadable
		}
		if !d.version.Live(it.Arrived) || !d.version.OpenTo(it.Scope, it.Arrived) {
			continue
		}
		if under++; listed[d.id] {
			continue
		}
		s := &step{item: it, version: release, leftOut: true}
		d.version, d.steps = s.after(d.version), append(d.steps, s)
		if s.outcome == outcomeStored {
			bytes := chargeFor(d.stored.key, len(releaseData))
			ending, b.freed, d.bytes, d.contentBytes = ending+1, b.freed+max(0, d.bytes-bytes), bytes, 0
		}
	}
	if err := sweep.Guard(ending, under); err != nil {
		return &RefusedError{it.place, err}
	}
	if err := b.admitSweep(it, ending); err != nil {
		return &RefusedError{it.place, err}
	}
	b.growth -= ending
	if _, later, found := b.sweeps.Ending(claim.ID{Cluster: id.Cluster, Sender: id.Sender, Name: id.Prefix}, id.OwnNode, sweep.Order); !found || later.Before(sweep.Order) {
		b.sweeps.Put(id, sweep)
	}
	return nil
}

// write stores sets before releases, so that an entry that passes from one claim
// to another is never unwanted, and sweeps last, when all that they spare is there.
func (b *batch) write(ctx context.Context) error {
	var sets, releases []*draft
	for _, d := range b.ordered {
		switch {
		case !d.changed():
		case d.version.Release:
			releases = append(releases, d)
		default:
			sets = append(sets, d)
		}
	}
	for _, drafts := range [][]*draft{sets, releases} {
		if err := b.writeAll(ctx, drafts); err != nil {
			return err
		}
	}
	for _, it := range slices.Backward(b.items) {
		if it.Replace != nil && !it.repeat {
			if err := b.putSweep(ctx, it.Event); err != nil {
				return fmt.Errorf("storing the inventory: %w", err)
			}
		}
	}
	return nil
}

func (b *batch) putSweep(ctx context.Context, event claim.Event) error {
	id, sweep := event.Sweep()
	data, err := encode(&sweep)
	if err != nil {
		return err
	}
	for {
		stored, err := b.store.claims.get(ctx, sweepKey(id))
		if err != nil {
			return err
		}
		if current, err := decode[claim.Sweep](stored); err != nil || current != nil && sweep.Before(current.Order) {
			return err
		}
		written, err := b.store.claims.swap(ctx, stored, data)
		if err == nil {
			b.index.put(written, nil)
		}
		if !errors.Is(err, errRace) {
			return err
		}
	}
}
