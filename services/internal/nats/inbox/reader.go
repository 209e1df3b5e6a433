package inbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/ops/health"
)

const (
	pollEvery = 250 * time.Millisecond
	fetchWait = time.Second
	// A consumer that has been silent for this many fetches is asked whether it still exists.
	fetchesPerProbe = 5
	// consumerTTL is how long a sender's consumer outlives its last reader.
	consumerTTL = 30 * time.Second
	// maxUnknownSenders subjects that name no sender are read at once.
	maxUnknownSenders = 4
	// manyTokens stands for all the subjects that have more tokens than a name.
	manyTokens = "*.>"
)

// Reader passes the inbox's events to Handle: each sender's one at a time and in
// order, across all gateways, and different senders' side by side.
type Reader struct {
	Conn *bus.Conn
	Log  *slog.Logger
	// Health is told whether the stream can be read.
	Health *health.Check
	// Senders lists the names in the senders file.
	Senders func() []string
	// Handle acknowledges the message, or has it delivered again and says why.
	Handle func(context.Context, jetstream.Msg) error
	// Throttled is told when the stream stops taking a sender's events.
	Throttled func(ctx context.Context, sender string, why error)

	throttleHealth, handlingHealth *health.Check
	probedAt                       time.Time
	running                        sync.WaitGroup
	// pulls are by sender, with an empty name for the shared consumer.
	pulls map[string]*pull

	mu sync.Mutex
	// stuck says, by sender, why its next event is being retried.
	stuck map[string]error
}

// pull is the reading of one consumer.
type pull struct {
	stop  context.CancelFunc
	ended atomic.Bool
}

// Run returns when ctx has ended and the events in hand are handled.
func (r *Reader) Run(ctx context.Context) {
	r.pulls, r.throttleHealth = map[string]*pull{}, health.NewCheck(r.Log, "keeping senders to their shares of the stream for their events")
	r.stuck, r.handlingHealth = map[string]error{}, health.NewCheck(r.Log, "handling senders' events from NATS")
	defer r.running.Wait()
	var stream jetstream.Stream
	var epoch uint64
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if r.Conn.WaitConnected(ctx) != nil {
			return
		}
		attempt, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
		var err error
		if now := r.Conn.Epoch(); stream == nil || now != epoch {
			stream, err = Open(attempt, r.Conn)
			epoch = now
		}
		if err == nil {
			err = r.poll(ctx, attempt, stream)
		}
		cancel()
		if err != nil {
			stream = nil
		}
		if r.Conn.Connected() == nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			r.Health.Set(err)
		}
	}, pollEvery)
	r.liftThrottle(context.WithoutCancel(ctx), stream)
}

// poll starts the pulls that are missing, which last until pullCtx ends.
func (r *Reader) poll(pullCtx, ctx context.Context, stream jetstream.Stream) error {
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(Subject(r.Conn.Instance, ">")))
	if err != nil {
		return err
	}
	waiting, senders := r.waiting(info), r.Senders()
	r.throttleHealth.Set(r.throttle(ctx, info, waiting, senders))
	r.reportStuck(waiting)
	mode, handled, err := r.takeOver(ctx, stream)
	if err != nil {
		return fmt.Errorf("opening the consumer %s of stream %s: %w", sharedConsumer, info.Config.Name, err)
	}
	unknown := 0
	for name, p := range r.pulls {
		if mode == probing || (mode == shared) != (name == "") {
			p.stop()
		}
		switch {
		case p.ended.Load():
			delete(r.pulls, name)
		case !slices.Contains(senders, name):
			unknown++
		}
	}
	if mode == shared {
		r.start(pullCtx, "", handled)
	}
	for name := range waiting {
		known := slices.Contains(senders, name)
		if mode == perSender && (known || unknown < maxUnknownSenders) && r.start(pullCtx, name, handled) && !known {
			unknown++
		}
	}
	return nil
}

// waiting counts the stream's events by sender.
func (r *Reader) waiting(info *jetstream.StreamInfo) map[string]uint64 {
	counts := map[string]uint64{}
	for subject, count := range info.State.Subjects {
		switch name := Sender(r.Conn.Instance, subject); {
		case strings.Contains(name, "."):
			counts[manyTokens] += count
		// As a filter, a wildcard would take every sender's events.
		case name != "*" && name != ">":
			counts[name] += count
		}
	}
	return counts
}

// start reports false if that consumer is being read already.
func (r *Reader) start(ctx context.Context, name string, handled handled) bool {
	if p := r.pulls[name]; p != nil && !p.ended.Load() {
		return false
	}
	ctx, stop := context.WithCancel(ctx)
	p := &pull{stop: stop}
	r.pulls[name] = p
	r.running.Go(func() {
		defer p.ended.Store(true)
		defer stop()
		consumer, err := r.open(ctx, name)
		if err == nil {
			r.read(ctx, consumer, name, handled)
		} else if ctx.Err() == nil && r.Conn.Connected() == nil {
			r.setStuck(name, fmt.Errorf("opening its consumer: %w", err))
		}
	})
	return true
}

func (r *Reader) setStuck(name string, why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stuck[name] = why
}

// reportStuck forgets the senders whose events are gone, which another gateway may have handled.
func (r *Reader) reportStuck(waiting map[string]uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.stuck, func(name string, why error) bool { return why == nil || waiting[name] == 0 })
	var first error
	if len(r.stuck) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(r.stuck)))
		first = fmt.Errorf("the events of sender %.100q wait: %w", name, r.stuck[name])
	}
	r.handlingHealth.Set(first)
}

func (r *Reader) open(ctx context.Context, name string) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if name == "" {
		return r.Conn.JetStream.Consumer(ctx, streamName(r.Conn), sharedConsumer)
	}
	// A consumer's name is a folder's, and some disks ignore letter case.
	config := consumerConfig(fmt.Sprintf("sender-%.8x", sha256.Sum256([]byte(name))))
	config.FilterSubject, config.InactiveThreshold = Subject(r.Conn.Instance, name), consumerTTL
	return r.Conn.JetStream.CreateOrUpdateConsumer(ctx, streamName(r.Conn), config)
}

// read returns when the consumer may be gone, or has no more events of an unknown sender.
func (r *Reader) read(ctx context.Context, consumer jetstream.Consumer, name string, handled handled) {
	for epoch, idle := r.Conn.Epoch(), 0; ctx.Err() == nil && r.Conn.Epoch() == epoch; {
		// A fetch is never cut short: its message would wait out the consumer's AckWait.
		message, err := consumer.Next(jetstream.FetchMaxWait(fetchWait))
		if err == nil {
			if stored, err := message.Metadata(); err == nil && handled.covers(stored) {
				_ = message.Ack()
			} else {
				r.setStuck(Sender(r.Conn.Instance, message.Subject()), r.Handle(context.WithoutCancel(ctx), message))
			}
			continue
		}
		if !errors.Is(err, nats.ErrTimeout) || name != "" && !slices.Contains(r.Senders(), name) {
			return
		}
		if idle++; idle%fetchesPerProbe == 0 && !exists(ctx, consumer) {
			return
		}
	}
}

func exists(ctx context.Context, consumer jetstream.Consumer) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := consumer.Info(ctx)
	return err == nil
}
