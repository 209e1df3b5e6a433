package bus

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// CreateReader creates a consumer for one client, which acknowledges nothing and goes when it is left idle.
// It has one replica, unless the account has no tier for that.
func CreateReader(ctx context.Context, stream jetstream.Stream, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	config.AckPolicy, config.MemoryStorage, config.Replicas = jetstream.AckNonePolicy, true, 1
	config.InactiveThreshold = cmp.Or(config.InactiveThreshold, 30*time.Second)
	consumer, err := stream.CreateConsumer(ctx, config)
	if HasErrorCode(err, codeNoTier) {
		config.Replicas = stream.CachedInfo().Config.Replicas
		return stream.CreateConsumer(ctx, config)
	}
	return consumer, err
}

// OrderedConsumer is the stream's own, which always has one replica. Where the account has no
// tier for that, it is a reader whose Messages fail at a gap. The config has one subject.
func OrderedConsumer(ctx context.Context, stream jetstream.Stream, config jetstream.OrderedConsumerConfig) (jetstream.Consumer, error) {
	consumer, err := stream.OrderedConsumer(ctx, config)
	if !HasErrorCode(err, codeNoTier) {
		return consumer, err
	}
	consumer, err = CreateReader(ctx, stream, jetstream.ConsumerConfig{
		FilterSubject: config.FilterSubjects[0], InactiveThreshold: 5 * time.Minute,
		DeliverPolicy: config.DeliverPolicy, OptStartSeq: config.OptStartSeq, OptStartTime: config.OptStartTime,
	})
	return gaplessConsumer{consumer}, err
}

// Batch is how many messages to ask for at once: wanted, or fewer if the server has max_request_batch.
func Batch(consumer jetstream.Consumer, wanted int) int {
	return min(wanted, cmp.Or(consumer.CachedInfo().Config.MaxRequestBatch, wanted))
}

var errGap = errors.New("a message was lost on the way")

type gaplessConsumer struct{ jetstream.Consumer }

func (c gaplessConsumer) Messages(options ...jetstream.PullMessagesOpt) (jetstream.MessagesContext, error) {
	messages, err := c.Consumer.Messages(options...)
	return &gaplessMessages{MessagesContext: messages}, err
}

type gaplessMessages struct {
	jetstream.MessagesContext
	received uint64
}

func (m *gaplessMessages) Next(options ...jetstream.NextOpt) (jetstream.Msg, error) {
	message, err := m.MessagesContext.Next(options...)
	if err != nil {
		return nil, err
	}
	meta, err := message.Metadata()
	if m.received++; err == nil && meta.Sequence.Consumer != m.received {
		return nil, errGap
	}
	return message, err
}
