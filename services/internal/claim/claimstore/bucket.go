package claimstore

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

const (
	// inFlight requests of one call share the connection, so that none waits for another's answer.
	inFlight = 64
	// A deletion's marker stays long enough for every follower to see it.
	markerLife = 5 * time.Minute
)

var errRace = errors.New("another writer changed the key first")

// bucket is a JetStream key-value bucket. It is used through its stream, because
// the client's KeyValue can neither choose a persist mode nor read from the leader.
type bucket struct {
	conn     *bus.Conn
	config   jetstream.StreamConfig
	prefix   string
	readOnly bool
	opened   atomic.Pointer[openStream]
}

type openStream struct {
	jetstream.Stream
	epoch      uint64
	maxMsgSize int
}

// entry is a key's latest value. Its data is empty if the key is missing or deleted.
type entry struct {
	key      string
	data     []byte
	revision uint64
}

func newBucket(conn *bus.Conn, suffix, description string) *bucket {
	name := conn.Instance + "-" + suffix
	return &bucket{conn: conn, prefix: "$KV." + name + ".", config: jetstream.StreamConfig{
		Name: "KV_" + name, Description: description, Subjects: []string{"$KV." + name + ".>"},
		MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, AllowRollup: true, DenyDelete: true, AllowMsgTTL: true,
	}}
}

// withoutSync spares a bucket that can afford to lose its last writes in a power cut the wait for the disk.
func (b *bucket) withoutSync() *bucket {
	if b.conn.Replicas == 1 {
		b.config.PersistMode = jetstream.AsyncPersistMode
	}
	return b
}

// open asks the server, and creates the bucket if it is missing.
func (b *bucket) open(ctx context.Context) (stream jetstream.Stream, err error) {
	epoch := b.conn.Epoch()
	if b.readOnly {
		stream, err = b.conn.JetStream.Stream(ctx, b.config.Name)
	} else {
		stream, err = b.ensure(ctx)
	}
	if err == nil {
		b.opened.Store(&openStream{stream, epoch, int(stream.CachedInfo().Config.MaxMsgSize)})
	}
	return stream, err
}

// ensure gives the bucket its cap if an earlier release made it with none. One that an operator set stays.
func (b *bucket) ensure(ctx context.Context) (jetstream.Stream, error) {
	stream, err := b.conn.EnsureStream(ctx, b.config)
	if err != nil || b.config.MaxMsgs == 0 || stream.CachedInfo().Config.MaxMsgs > 0 {
		return stream, err
	}
	capped := stream.CachedInfo().Config
	capped.MaxMsgs, capped.Discard = b.config.MaxMsgs, b.config.Discard
	// The bucket works without its cap, and the next connection tries again.
	if updated, err := b.conn.JetStream.UpdateStream(ctx, capped); err == nil {
		stream = updated
	}
	return stream, nil
}

// use runs do on the stream, and once more on a new one if the bucket has vanished.
func (b *bucket) use(ctx context.Context, do func(jetstream.Stream) error) error {
	if err := b.conn.Connected(); err != nil {
		return err
	}
	if known := b.opened.Load(); known != nil && known.epoch == b.conn.Epoch() {
		err := do(known.Stream)
		if !errors.Is(err, jetstream.ErrStreamNotFound) && !errors.Is(err, jetstream.ErrNoStreamResponse) && !errors.Is(err, nats.ErrNoResponders) {
			return err
		}
	}
	stream, err := b.open(ctx)
	if err != nil {
		return err
	}
	return do(stream)
}

func (b *bucket) get(ctx context.Context, key string) (entry, error) {
	found := entry{key: key}
	err := b.use(ctx, func(stream jetstream.Stream) error {
		message, err := stream.GetLastMsgForSubject(ctx, b.prefix+key)
		if err == nil {
			found.data, found.revision = message.Data, message.Sequence
		}
		return err
	})
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) && !b.neverMade(err) {
		return entry{}, fmt.Errorf("reading from %s: %w", b.config.Name, err)
	}
	return found, nil
}

func (b *bucket) neverMade(err error) bool {
	return b.readOnly && errors.Is(err, jetstream.ErrStreamNotFound)
}

// put deletes the key if data is empty.
func (b *bucket) put(ctx context.Context, key string, data []byte, options ...jetstream.PublishOpt) (revision uint64, err error) {
	message := &nats.Msg{Subject: b.prefix + key, Data: data}
	if len(data) == 0 {
		message.Header = nats.Header{"KV-Operation": {"DEL"}}
		options = append(options, jetstream.WithMsgTTL(markerLife))
	}
	err = b.use(ctx, func(jetstream.Stream) error {
		ack, err := b.conn.JetStream.PublishMsg(ctx, message, options...)
		if err == nil {
			revision = ack.Sequence
		}
		return err
	})
	if refusal, refused := errors.AsType[*jetstream.APIError](err); refused &&
		(refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
		return 0, errRace
	}
	if err != nil {
		return 0, fmt.Errorf("writing to %s: %w", b.config.Name, err)
	}
	return revision, nil
}

// swap returns errRace unless the key is still as in was.
func (b *bucket) swap(ctx context.Context, was entry, data []byte) (entry, error) {
	revision, err := b.put(ctx, was.key, data, jetstream.WithExpectLastSequencePerSubject(was.revision))
	return entry{was.key, data, revision}, err
}

// chunks splits items into runs of at most perCommit and maxBytes, or of one that is larger.
func chunks[T any](items []T, size func(T) int, maxBytes int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for len(items) > 0 {
			end, bytes := 1, size(items[0])
			for ; end < min(len(items), perCommit); end++ {
				if bytes += size(items[end]); bytes > maxBytes {
					break
				}
			}
			if !yield(items[:end]) {
				return
			}
			items = items[end:]
		}
	}
}

// each runs do for all items, inFlight at a time, and stops at the first error.
func each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	if len(items) == 1 {
		return do(ctx, items[0])
	}
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(inFlight, len(items)) {
		group.Go(func() error {
			for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
				if err := do(ctx, items[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
