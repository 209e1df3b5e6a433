// Package kv keeps the latest value of each key in a JetStream stream. It does not use
// nats.go's KeyValue, which can neither choose a persist mode nor read from the stream's leader.
package kv

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

// Bucket is safe for concurrent use. Set its fields before the first.
type Bucket struct {
	// Config is what a missing stream is created with.
	Config jetstream.StreamConfig
	// NoAutoCreate leaves creating the stream to Create. Until then the bucket reads as empty.
	NoAutoCreate bool

	conn   *bus.Conn
	prefix string
	opened atomic.Pointer[openStream]
}

type openStream struct {
	jetstream.Stream
	epoch      uint64
	maxMsgSize int
}

// Entry is a key's latest value.
type Entry struct {
	Key string
	// Value is empty if the key is missing or deleted.
	Value []byte
	// Revision is zero if the key is missing.
	Revision uint64
	// Time is when NATS stored the value. Only a Watcher sets it.
	Time time.Time
}

// New returns the bucket INSTANCE-suffix, in the layout that the nats command knows. It does not contact NATS.
func New(conn *bus.Conn, suffix, description string) *Bucket {
	name := conn.Instance + "-" + suffix
	return OnStream(conn, jetstream.StreamConfig{
		Name: "KV_" + name, Description: description, Subjects: []string{"$KV." + name + ".>"},
		MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, AllowRollup: true, DenyDelete: true,
	})
}

// OnStream returns a bucket on a stream with one subject, whose last token is a wildcard for the key.
func OnStream(conn *bus.Conn, config jetstream.StreamConfig) *Bucket {
	return &Bucket{Config: config, conn: conn, prefix: strings.TrimRight(config.Subjects[0], "*>")}
}

// Open asks the server for the stream, so its CachedInfo is current.
func (b *Bucket) Open(ctx context.Context) (stream jetstream.Stream, err error) {
	epoch := b.conn.Epoch()
	if b.NoAutoCreate {
		stream, err = b.conn.JetStream.Stream(ctx, b.Config.Name)
	} else {
		stream, err = b.Create(ctx)
	}
	if err == nil {
		b.opened.Store(&openStream{stream, epoch, int(stream.CachedInfo().Config.MaxMsgSize)})
	}
	return stream, err
}

// Create makes the stream if it is missing. It gives Config.MaxMsgs to one that an
// earlier release made with no cap. A cap that an operator set stays.
func (b *Bucket) Create(ctx context.Context) (jetstream.Stream, error) {
	stream, err := b.conn.EnsureStream(ctx, b.Config)
	if err != nil || b.Config.MaxMsgs == 0 || stream.CachedInfo().Config.MaxMsgs > 0 {
		return stream, err
	}
	capped := stream.CachedInfo().Config
	capped.MaxMsgs, capped.Discard = b.Config.MaxMsgs, b.Config.Discard
	// The bucket works without its cap, and the next connection tries again.
	if updated, err := b.conn.JetStream.UpdateStream(ctx, capped); err == nil {
		stream = updated
	}
	return stream, nil
}

// IsNotCreated reports whether err only says that a bucket with NoAutoCreate has no stream yet.
func (b *Bucket) IsNotCreated(err error) bool {
	return b.NoAutoCreate && errors.Is(err, jetstream.ErrStreamNotFound)
}

// withStream runs do, and once more on a newly opened stream if the known one has vanished.
func (b *Bucket) withStream(ctx context.Context, do func(jetstream.Stream) error) error {
	if err := b.conn.Connected(); err != nil {
		return err
	}
	if known := b.opened.Load(); known != nil && known.epoch == b.conn.Epoch() {
		err := do(known.Stream)
		if !errors.Is(err, jetstream.ErrStreamNotFound) && !errors.Is(err, jetstream.ErrNoStreamResponse) && !errors.Is(err, nats.ErrNoResponders) {
			return err
		}
	}
	stream, err := b.Open(ctx)
	if err != nil {
		return err
	}
	return do(stream)
}

// Get is answered by the stream's leader, unless Config has AllowDirect. A missing
// key is no error. A key with wildcards gives the newest value that matches.
func (b *Bucket) Get(ctx context.Context, key string) (Entry, error) {
	found := Entry{Key: key}
	err := b.withStream(ctx, func(stream jetstream.Stream) error {
		message, err := stream.GetLastMsgForSubject(ctx, b.prefix+key)
		if err == nil {
			found.Value, found.Revision = message.Data, message.Sequence
		}
		return err
	})
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) && !b.IsNotCreated(err) {
		return Entry{}, fmt.Errorf("reading from %s: %w", b.Config.Name, err)
	}
	return found, nil
}

// MaxMessageBytes limits a value and its headers together. It is zero while unknown.
func (b *Bucket) MaxMessageBytes() int {
	limit := int(b.conn.NATS.MaxPayload())
	if stream := b.opened.Load(); stream != nil && stream.maxMsgSize > 0 {
		return min(limit, stream.maxMsgSize)
	}
	return limit
}
