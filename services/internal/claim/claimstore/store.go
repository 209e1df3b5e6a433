// Package claimstore keeps claims in JetStream key-value buckets.
package claimstore

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

// maxEventIDs is how many events are remembered against repeats. Past it the oldest go.
const maxEventIDs = 1_000_000

const retryAfter = 250 * time.Millisecond

// Store is one installation's claims. It creates its buckets when they are missing.
type Store struct {
	// MaxLive and MaxBytes limit each sender's live claims and stored bytes while Run runs. Set them before first use.
	MaxLive, MaxBytes int

	conn                     *bus.Conn
	claims, progress, events *bucket
	index                    *index
}

// New does not talk to NATS.
func New(conn *bus.Conn) *Store {
	s := &Store{
		MaxLive: DefaultMaxLive, MaxBytes: DefaultMaxBytes, conn: conn, index: &index{},
		claims:   newBucket(conn, "claims", "What senders want on Nodes"),
		progress: newBucket(conn, "claim-states", "How far each claim has come").withoutSync(),
		events:   newBucket(conn, "claim-events", "The events of the last day, to know repeats").withoutSync(),
	}
	s.claims.config.AllowAtomicPublish = true
	s.events.config.MaxAge, s.events.config.AllowDirect = claim.Memory, true
	s.events.config.MaxMsgs, s.events.config.Discard = maxEventIDs, jetstream.DiscardOld
	return s
}

// NewReader returns a Store that only reads, and takes a missing bucket as empty.
func NewReader(conn *bus.Conn) *Store {
	s := New(conn)
	s.claims.readOnly, s.progress.readOnly, s.events.readOnly = true, true, true
	return s
}

// Now is the NATS server's time. A command stamps its events with it, as an
// operator's clock that ran fast would make the sender's next events stale.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	stream, err := s.claims.open(ctx)
	if err != nil {
		return time.Time{}, err
	}
	return stream.CachedInfo().TimeStamp, nil
}

// Run keeps an index of the claims in memory until ctx ends. Apply works without
// it, but then reads each claim before it writes, and enforces no sender's limits.
// health is told nil once the store is open, and each failure.
func (s *Store) Run(ctx context.Context, health func(error)) {
	s.index.reset()
	s.keepTrying(ctx, health, func() error {
		defer s.index.reset()
		f, err := s.claims.feed(ctx, ">")
		if err != nil {
			return err
		}
		defer f.close()
		// What a sender read for itself before the feed began may have been deleted or wiped since.
		s.index.reset()
		health(nil)
		if err := f.read(ctx, s.index.put, func() bool { return f.caughtUp }); err != nil {
			return err
		}
		s.index.markSynced()
		return f.read(ctx, s.index.put, func() bool { return false })
	})
}

func (s *Store) keepTrying(ctx context.Context, failed func(error), try func() error) {
	for {
		err := try()
		if ctx.Err() != nil {
			return
		}
		failed(err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryAfter):
		}
	}
}

// ErrNotFound means that the sender has no live claim of that name.
var ErrNotFound = errors.New("no such claim")
