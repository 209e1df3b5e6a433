package kv

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

const (
	// A Watcher that is silent for this long asks whether its consumer is still there.
	probeEvery   = time.Second
	probeTimeout = 10 * time.Second
	// A server that has entries for a Watcher gets this many probes' time to send one.
	maxSilentProbes = 10
	// readAhead is how many bytes a Watcher asks for beyond the largest possible entry.
	// NATS cuts off a client for which it has to buffer 64 MiB.
	readAhead = 1 << 20
	// cappedReadAhead is what a request by count may bring if every entry is the largest possible.
	cappedReadAhead = 16 << 20
)

// ErrReconnected means that reading has to start again, because changes may have been missed.
var ErrReconnected = errors.New("the connection to NATS was lost")

var (
	errGap    = errors.New("an entry was lost on the way")
	errBehind = errors.New("the replica is behind the stream's leader")
)

// Watcher delivers a bucket's entries, then its changes, each exactly once and in order, or fails.
// nats.go's own watch stays silent for ever once the stream is wiped.
type Watcher struct {
	// Epoch is that of the connection on which it reads.
	Epoch uint64

	bucket   *Bucket
	filter   string
	consumer jetstream.Consumer
	messages jetstream.MessagesContext
	// sent is how many entries the server had sent at the last probe.
	sent, received uint64
	// synced means that nothing was left to deliver after the latest entry.
	synced bool
	// The consumer reads one replica, which may lag. It is behind while the latest
	// revision that it delivered is below the one that the stream's leader last named.
	delivered, newest uint64
	silentProbes      int
}

// Watch starts to read the keys that match filter. Call Stop afterwards.
func (b *Bucket) Watch(ctx context.Context, filter string) (*Watcher, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	w := &Watcher{bucket: b, filter: filter, Epoch: b.conn.Epoch()}
	if err := w.askLeader(ctx); err != nil {
		return nil, err
	}
	err := b.withStream(ctx, func(stream jetstream.Stream) (err error) {
		w.consumer, err = bus.CreateReader(ctx, stream, jetstream.ConsumerConfig{FilterSubject: b.prefix + filter})
		return err
	})
	if err == nil {
		w.synced = w.consumer.CachedInfo().NumPending == 0 && !w.behind()
		err = w.pull()
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", b.Config.Name, err)
	}
	return w, nil
}

// pull starts to ask the consumer for entries, in place of any earlier request.
func (w *Watcher) pull() error {
	messages, err := w.consumer.Messages(w.pullLimit())
	if err != nil {
		return err
	}
	if w.messages != nil {
		w.messages.Stop()
	}
	w.messages = messages
	return nil
}

// pullLimit is in bytes or in entries. A limit on both would stall after a request whose bytes are used up exactly.
func (w *Watcher) pullLimit() jetstream.PullMessagesOpt {
	largest := int(w.bucket.conn.NATS.MaxPayload())
	// A request for bytes also asks for a million entries, which a server with max_request_batch refuses.
	if w.consumer.CachedInfo().Config.MaxRequestBatch > 0 {
		return jetstream.PullMaxMessages(bus.Batch(w.consumer, max(1, cappedReadAhead/max(1, largest))))
	}
	return jetstream.PullMaxBytes(readAhead + largest)
}

// Scan passes the entries whose keys match filter to visit. A key that changes meanwhile comes again.
func (b *Bucket) Scan(ctx context.Context, filter string, visit func(Entry)) error {
	w, err := b.Watch(ctx, filter)
	if b.IsNotCreated(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer w.Stop()
	return w.Sync(ctx, visit)
}

// List returns the latest entries whose keys match filter.
func (b *Bucket) List(ctx context.Context, filter string) (map[string]Entry, error) {
	entries := map[string]Entry{}
	return entries, b.Scan(ctx, filter, func(e Entry) { entries[e.Key] = e })
}

// Sync passes entries to visit until none is left.
func (w *Watcher) Sync(ctx context.Context, visit func(Entry)) error {
	return w.read(ctx, visit, func() bool { return w.synced })
}

// Follow passes entries to visit until it fails, or ctx ends.
func (w *Watcher) Follow(ctx context.Context, visit func(Entry)) error {
	return w.read(ctx, visit, func() bool { return false })
}

// Stop awaits no answer: the server also drops a consumer that nobody reads.
func (w *Watcher) Stop() {
	w.messages.Stop()
	conn := w.bucket.conn
	_ = conn.NATS.PublishRequest(conn.APIPrefix()+"CONSUMER.DELETE."+w.bucket.Config.Name+"."+w.consumer.CachedInfo().Name, conn.NATS.NewInbox(), nil)
}

func (w *Watcher) read(ctx context.Context, visit func(Entry), done func() bool) error {
	for !done() {
		waiting, cancel := context.WithTimeout(ctx, probeEvery)
		message, err := w.messages.Next(jetstream.NextContext(waiting))
		cancel()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case w.bucket.conn.Epoch() != w.Epoch:
			err = ErrReconnected
		case errors.Is(err, context.DeadlineExceeded):
			err = w.probe(ctx)
		case err == nil:
			err = w.deliver(message, visit)
		}
		if err != nil {
			return fmt.Errorf("reading %s: %w", w.bucket.Config.Name, err)
		}
	}
	return nil
}

func (w *Watcher) deliver(message jetstream.Msg, visit func(Entry)) error {
	meta, err := message.Metadata()
	if err != nil {
		return err
	}
	if w.received++; meta.Sequence.Consumer != w.received {
		return errGap
	}
	w.delivered, w.silentProbes = meta.Sequence.Stream, 0
	w.synced = meta.NumPending == 0 && !w.behind()
	visit(Entry{strings.TrimPrefix(message.Subject(), w.bucket.prefix), message.Data(), meta.Sequence.Stream, meta.Timestamp.UTC()})
	return nil
}

// probe fails once the stream is wiped, which takes the consumer with it.
func (w *Watcher) probe(ctx context.Context) error {
	if err := w.bucket.conn.Connected(); err != nil {
		return err
	}
	if w.received < w.sent {
		return errGap
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	info, err := w.consumer.Info(ctx)
	if err != nil {
		return err
	}
	// In a cluster, a request can reach a server before the news of a new consumer
	// does. It is then dropped, and nats.go does not repeat it.
	if info.NumWaiting == 0 && info.Delivered.Consumer == w.received {
		if err := w.pull(); err != nil {
			return err
		}
	}
	if w.behind() {
		// A replica that has more to deliver is only slow.
		slow := info.NumPending > 0 || info.Delivered.Consumer > w.received
		if w.silentProbes++; !slow || w.silentProbes > maxSilentProbes {
			return errBehind
		}
	}
	w.sent, err = info.Delivered.Consumer, w.askLeader(ctx)
	w.synced = info.NumPending == 0 && w.received >= w.sent && !w.behind()
	return err
}

func (w *Watcher) askLeader(ctx context.Context) error {
	latest, err := w.bucket.Get(ctx, w.filter)
	w.newest = latest.Revision
	return err
}

func (w *Watcher) behind() bool { return w.delivered < w.newest }
