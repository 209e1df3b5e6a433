package inspect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/labelsync/labelsync/services/internal/nats/audit"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

// idleTimeout is how long a reader waits for an event before it asks whether the stream is still there.
const idleTimeout = 2 * time.Second

// AuditReader reads the audit stream in order, and each event once.
type AuditReader struct {
	Conn    *bus.Conn
	Subject string
	Since   time.Time
	OnEvent func(data []byte) error
	// Only Follow calls these two: OnIdle whenever no further event is waiting.
	OnIdle func()
	Warnf  func(format string, args ...any)

	// created tells the stream from one that replaced it, whose sequence starts again.
	created  time.Time
	lastRead uint64
	// outputErr is OnEvent's, which no new attempt can fix.
	outputErr error
}

// ReadStored returns at the end of the stream, and says how much the stream keeps.
func (r *AuditReader) ReadStored(ctx context.Context) (retention string, err error) {
	stream, err := r.Conn.JetStream.Stream(ctx, audit.StreamName(r.Conn.Instance))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return "This NATS has no stream " + audit.StreamName(r.Conn.Instance) + ": nothing has changed yet, or NATS lost its store.", nil
	}
	if err == nil {
		err = r.read(ctx, stream, false)
	}
	if err != nil {
		return "", fmt.Errorf("reading the audit stream: %w", err)
	}
	age, size := "no limit of age", "no limit of size"
	config := stream.CachedInfo().Config
	if config.MaxAge > 0 {
		age = "at most " + duration.HumanDuration(config.MaxAge)
	}
	if config.MaxBytes > 0 {
		size = fmt.Sprintf("at most %d MiB", config.MaxBytes>>20)
	}
	return "Retention: " + age + ", " + size + ".", nil
}

// Follow reads until ctx ends, through outages and the loss of the stream.
func (r *AuditReader) Follow(ctx context.Context) error {
	for warned := ""; ctx.Err() == nil && r.outputErr == nil; {
		stream, err := r.Conn.JetStream.Stream(ctx, audit.StreamName(r.Conn.Instance))
		if err == nil {
			warned, err = "", r.read(ctx, stream, true)
		}
		r.OnIdle()
		if err != nil && r.Conn.Connected() != nil {
			err = bus.ErrDisconnected
		}
		if err != nil && err.Error() != warned && ctx.Err() == nil && r.outputErr == nil {
			warned = err.Error()
			r.Warnf("waiting for the audit stream: %v", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(idleTimeout / 4):
		}
	}
	return r.outputErr
}

func (r *AuditReader) position(info *jetstream.StreamInfo) jetstream.OrderedConsumerConfig {
	if !info.Created.Equal(r.created) {
		r.created, r.lastRead = info.Created, 0
	}
	config := jetstream.OrderedConsumerConfig{FilterSubjects: []string{r.Subject}, MaxResetAttempts: 1}
	if r.lastRead > 0 {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, r.lastRead+1
	} else if !r.Since.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &r.Since
	}
	return config
}

// read returns nil at the end of what was stored or, if it follows, when it must be called again.
func (r *AuditReader) read(ctx context.Context, stream jetstream.Stream, follow bool) error {
	for {
		if err := r.readWithOneConsumer(ctx, stream, follow); !errors.Is(err, errRequestLost) {
			return err
		}
	}
}

// In a cluster, a request can reach a server before the news of a new consumer does. nats.go does not repeat it.
var errRequestLost = errors.New("NATS has dropped the request for events")

// whySilent returns errRequestLost if nothing will ever be delivered.
func whySilent(ctx context.Context, consumer jetstream.Consumer) error {
	if info, err := consumer.Info(ctx); err == nil && info.NumWaiting == 0 {
		return errRequestLost
	}
	return nil
}

func (r *AuditReader) readWithOneConsumer(ctx context.Context, stream jetstream.Stream, follow bool) error {
	epoch, end := r.Conn.Epoch(), stream.CachedInfo().State.LastSeq
	consumer, err := bus.OrderedConsumer(ctx, stream, r.position(stream.CachedInfo()))
	if err != nil || !follow && consumer.CachedInfo().NumPending == 0 {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(bus.Batch(consumer, jetstream.DefaultMaxMessages)))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for {
		message, err := messages.Next(jetstream.NextMaxWait(idleTimeout))
		if follow && r.Conn.Epoch() != epoch {
			return nil
		}
		if errors.Is(err, nats.ErrTimeout) {
			if info, err := stream.Info(ctx); err != nil || !info.Created.Equal(r.created) || !follow && info.State.Msgs == 0 {
				return err
			}
			if err := whySilent(ctx, consumer); err != nil {
				return err
			}
			continue
		}
		if err != nil {
			return err
		}
		meta, err := message.Metadata()
		if err != nil {
			return err
		}
		if r.lastRead, r.outputErr = meta.Sequence.Stream, r.OnEvent(message.Data()); r.outputErr != nil {
			return r.outputErr
		}
		if !follow && (meta.NumPending == 0 || r.lastRead >= end) {
			return nil
		}
		if meta.NumPending == 0 {
			r.OnIdle()
		}
	}
}
