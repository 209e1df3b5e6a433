package inbox

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Older gateways read all senders' events through one consumer, which they reset to their own
// settings whenever a pull fails. A work queue gives each subject to one consumer, so that one
// must be filtered down to nothing before the senders can have theirs. It is never read while it
// is filtered, and so has skipped nothing when an older gateway comes back.
const (
	sharedConsumer = "gateways"

	// A probe makes an older gateway's pulls fail. If none resets the consumer within probeFor, none runs.
	probeFor   = 3 * time.Second
	probeEvery = 5 * time.Second

	// sinceKey is when the probe began or the consumer was parked, by the server's clock.
	sinceKey = "labelsync.io/since"
	// handledKey is the sequence up to which events had been handled when it was parked.
	handledKey = "labelsync.io/handled"
)

// mode says through which consumers the inbox is read.
type mode uint8

const (
	probing mode = iota
	shared
	perSender
)

// handled covers the events that were acknowledged through the shared
// consumer. They stay in the stream if their sender's consumer existed then.
type handled struct {
	sequence uint64
	before   time.Time
}

func (h handled) covers(stored *jetstream.MsgMetadata) bool {
	return stored.Sequence.Stream <= h.sequence && stored.Timestamp.Before(h.before)
}

func consumerConfig(name string) jetstream.ConsumerConfig {
	// One at a time, across all gateways: a duplicate that overtook its original would undo the events between them.
	return jetstream.ConsumerConfig{Durable: name, AckPolicy: jetstream.AckExplicitPolicy, AckWait: AckWait, MaxAckPending: 1}
}

func probeConfig(since time.Time) jetstream.ConsumerConfig {
	config := consumerConfig(sharedConsumer)
	config.MaxRequestExpires, config.Metadata = time.Millisecond, map[string]string{sinceKey: since.Format(time.RFC3339Nano)}
	return config
}

func parkedConfig(instance string, h handled) jetstream.ConsumerConfig {
	config := probeConfig(h.before)
	// The stream takes no such subject.
	config.FilterSubject, config.Metadata[handledKey] = instance+".in", strconv.FormatUint(h.sequence, 10)
	return config
}

// takeOver moves the shared consumer a step towards being parked.
func (r *Reader) takeOver(ctx context.Context, stream jetstream.Stream) (mode, handled, error) {
	consumer, err := stream.Consumer(ctx, sharedConsumer)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = stream.CreateConsumer(ctx, parkedConfig(r.Conn.Instance, handled{}))
	}
	if errors.Is(err, jetstream.ErrConsumerExists) {
		return probing, handled{}, nil
	}
	if err != nil {
		return probing, handled{}, err
	}
	info := consumer.CachedInfo()
	since, unmarked := time.Parse(time.RFC3339Nano, info.Config.Metadata[sinceKey])
	switch {
	case info.Config.FilterSubject != "":
		sequence, _ := strconv.ParseUint(info.Config.Metadata[handledKey], 10, 64)
		return perSender, handled{sequence, since}, nil
	case unmarked != nil && time.Since(r.probedAt) < probeEvery:
		return shared, handled{}, nil
	case unmarked != nil:
		_, err = stream.UpdateConsumer(ctx, probeConfig(info.TimeStamp))
	case info.TimeStamp.Sub(since).Abs() >= probeFor:
		_, err = stream.UpdateConsumer(ctx, parkedConfig(r.Conn.Instance, handled{info.AckFloor.Stream, info.TimeStamp}))
	}
	r.probedAt = time.Now()
	return probing, handled{}, err
}
