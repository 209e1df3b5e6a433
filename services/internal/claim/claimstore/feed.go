package claimstore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A feed that is silent for this long asks whether it is still connected to anything.
	checkEvery   = time.Second
	checkTimeout = 10 * time.Second
	// readAhead is how many bytes a feed asks for beyond the largest possible entry.
	// NATS cuts off a client for which it has to buffer 64 MiB.
	readAhead = 1 << 20
)

// feed delivers a bucket's entries, then its changes, each exactly once and in order, or fails.
// The client's own watch stays silent for ever once the store is wiped.
type feed struct {
	bucket   *bucket
	filter   string
	consumer jetstream.Consumer
	messages jetstream.MessagesContext
	epoch    uint64
	received uint64
	// caughtUp means that nothing was left to deliver after the latest entry.
	caughtUp bool
	// owed is how many entries the server had sent at the last check.
	owed uint64
	// The consumer reads one replica, which may lag. It is behind while the latest
	// revision that it delivered is below the one that the stream's leader last named.
	delivered, newest uint64
	// storedAt is when NATS stored the latest entry.
	storedAt time.Time
}

func (b *bucket) feed(ctx context.Context, filter string) (*feed, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	f := &feed{bucket: b, filter: filter, epoch: b.conn.Epoch()}
	if err := f.askLeader(ctx); err != nil {
		return nil, err
	}
	err := b.use(ctx, func(stream jetstream.Stream) (err error) {
		f.consumer, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			FilterSubject: b.prefix + filter, AckPolicy: jetstream.AckNonePolicy,
			MemoryStorage: true, Replicas: 1, InactiveThreshold: 30 * time.Second,
		})
		return err
	})
	if err == nil {
		f.caughtUp = f.consumer.CachedInfo().NumPending == 0 && !f.behind()
		// PullMaxMessagesWithBytesLimit would stall after a request whose bytes are used up exactly.
		f.messages, err = f.consumer.Messages(jetstream.PullMaxBytes(readAhead + int(b.conn.NATS.MaxPayload())))
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", b.config.Name, err)
	}
	return f, nil
}

func (f *feed) askLeader(ctx context.Context) error {
	latest, err := f.bucket.get(ctx, f.filter)
	f.newest = latest.revision
	return err
}

func (f *feed) behind() bool { return f.delivered < f.newest }

func (f *feed) close() {
	f.messages.Stop()
	// No answer is awaited: the server also drops a consumer that nobody reads.
	_ = f.bucket.conn.NATS.PublishRequest(
		jetstream.DefaultAPIPrefix+"CONSUMER.DELETE."+f.bucket.config.Name+"."+f.consumer.CachedInfo().Name, f.bucket.conn.NATS.NewInbox(), nil)
}

// read passes entries to visit until done, or until the feed fails.
func (f *feed) read(ctx context.Context, visit func(entry), done func() bool) error {
	defer context.AfterFunc(ctx, f.messages.Stop)()
	for !done() {
		message, err := f.messages.Next(jetstream.NextMaxWait(checkEvery))
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case f.bucket.conn.Epoch() != f.epoch:
			err = ErrReconnected
		case errors.Is(err, nats.ErrTimeout):
			err = f.check(ctx)
		case err == nil:
			err = f.take(message, visit)
		}
		if err != nil {
			return fmt.Errorf("reading %s: %w", f.bucket.config.Name, err)
		}
	}
	return nil
}

var (
	errGap    = errors.New("an entry was lost on the way")
	errBehind = errors.New("the replica is behind the stream's leader")
)

// ErrReconnected means that reading starts again, because changes may have been missed.
var ErrReconnected = errors.New("the connection to NATS was lost")

func (f *feed) take(message jetstream.Msg, visit func(entry)) error {
	meta, err := message.Metadata()
	if err != nil {
		return err
	}
	if f.received++; meta.Sequence.Consumer != f.received {
		return errGap
	}
	f.delivered, f.storedAt = meta.Sequence.Stream, meta.Timestamp.UTC()
	f.caughtUp = meta.NumPending == 0 && !f.behind()
	visit(entry{strings.TrimPrefix(message.Subject(), f.bucket.prefix), message.Data(), meta.Sequence.Stream})
	return nil
}

// check fails once the bucket is wiped, which takes the consumer with it.
func (f *feed) check(ctx context.Context) error {
	if err := f.bucket.conn.Connected(); err != nil {
		return err
	}
	if f.received < f.owed {
		return errGap
	}
	if f.behind() {
		return errBehind
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	info, err := f.consumer.Info(ctx)
	if err != nil {
		return err
	}
	f.owed, err = info.Delivered.Consumer, f.askLeader(ctx)
	f.caughtUp = info.NumPending == 0 && f.received >= f.owed && !f.behind()
	return err
}

// list returns the latest entries whose keys match filter.
func (b *bucket) list(ctx context.Context, filter string) (map[string]entry, error) {
	entries := map[string]entry{}
	f, err := b.feed(ctx, filter)
	if b.neverMade(err) {
		return entries, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.close()
	return entries, f.read(ctx, func(e entry) { entries[e.key] = e }, func() bool { return f.caughtUp })
}
