package inbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/broker"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/ops/health"
)

func TestMain(m *testing.M) { harness.Main(m) }

// gateways handle events by noting them. Those of the sender "stuck" fail until freed.
type gateways struct {
	t     *testing.T
	conn  *bus.Conn
	freed atomic.Bool

	mu      sync.Mutex
	handled map[string][]string
}

func (g *gateways) handle(_ context.Context, message jetstream.Msg) error {
	name := Sender(g.conn.Instance, message.Subject())
	if name == "stuck" && !g.freed.Load() {
		return errors.Join(errors.New("not yet"), message.NakWithDelay(100*time.Millisecond))
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.handled[name] = append(g.handled[name], string(message.Data()))
	return message.Ack()
}

func (g *gateways) start(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(g.t.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() { cancel(); running.Wait() }
	g.t.Cleanup(stop)
	return stop
}

func (g *gateways) current(ctx context.Context) {
	log := slog.New(slog.DiscardHandler)
	reader := Reader{
		Conn: g.conn, Log: log, Health: health.NewCheck(log, "reading"), Handle: g.handle,
		Senders: func() []string { return []string{"stuck", "ops"} },
	}
	reader.Run(ctx)
}

// older reads as the releases with one consumer do.
func (g *gateways) older(ctx context.Context) {
	for ctx.Err() == nil {
		opening, cancel := context.WithTimeout(ctx, requestTimeout)
		consumer, err := g.conn.JetStream.CreateOrUpdateConsumer(opening, streamName(g.conn), consumerConfig(sharedConsumer))
		cancel()
		for ctx.Err() == nil && (err == nil || errors.Is(err, nats.ErrTimeout)) && consumer != nil {
			var message jetstream.Msg
			if message, err = consumer.Next(jetstream.FetchMaxWait(time.Second)); err == nil {
				_ = g.handle(ctx, message)
			}
		}
	}
}

func (g *gateways) publish(sender string, events ...string) {
	g.t.Helper()
	for _, event := range events {
		harness.Eventually(g.t, "the stream to take the event", func() error {
			ctx, cancel := context.WithTimeout(g.t.Context(), requestTimeout)
			defer cancel()
			_, err := g.conn.JetStream.Publish(ctx, Subject(g.conn.Instance, sender), []byte(event), jetstream.WithMsgID(sender+event))
			return err
		})
	}
}

// wait allows an event to come twice in a row, as it does when its acknowledgement is late.
func (g *gateways) wait(sender string, want ...string) {
	g.t.Helper()
	harness.Eventually(g.t, "the events of "+sender, func() error {
		g.mu.Lock()
		defer g.mu.Unlock()
		if got := slices.Compact(slices.Clone(g.handled[sender])); !slices.Equal(got, want) {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
}

func (g *gateways) waitStream(what string, check func(jetstream.Stream) error) {
	g.t.Helper()
	harness.Eventually(g.t, what, func() error {
		ctx, cancel := context.WithTimeout(g.t.Context(), requestTimeout)
		defer cancel()
		stream, err := Open(ctx, g.conn)
		if err != nil {
			return err
		}
		return check(stream)
	})
}

func TestEventsKeepTheirOrderThroughAnUpgradeAndARollback(t *testing.T) {
	t.Parallel()
	for _, servers := range []int{1, 3} {
		t.Run(fmt.Sprint(servers, " servers"), func(t *testing.T) {
			t.Parallel()
			server := harness.StartNATS(t, broker.Config{Servers: servers})
			conn, err := bus.Connect(bus.Settings{URL: server.URL(), Replicas: servers}, "test", "test", slog.New(slog.DiscardHandler))
			harness.Must(t, err)
			t.Cleanup(conn.Close)
			g := &gateways{t: t, conn: conn, handled: map[string][]string{}}
			g.waitStream("the stream", func(jetstream.Stream) error { return nil })

			stopOlder := g.start(g.older)
			g.publish("ops", "1")
			g.wait("ops", "1")
			stopFirst, stopSecond := g.start(g.current), g.start(g.current)
			g.publish("ops", "2")
			g.wait("ops", "1", "2")

			t.Log("once the older gateway is gone, nobody waits behind the event that held it up")
			g.publish("stuck", "a", "b")
			g.publish("ops", "3", "4", "5")
			stopOlder()
			g.wait("ops", "1", "2", "3", "4", "5")

			t.Log("an older gateway that comes back gets what was left")
			stopFirst()
			stopSecond()
			g.freed.Store(true)
			stopOlder = g.start(g.older)
			g.publish("ops", "6", "7")
			g.wait("stuck", "a", "b")
			g.wait("ops", "1", "2", "3", "4", "5", "6", "7")
			stopOlder()

			t.Log("what it handled is removed, and not handled again")
			g.start(g.current)
			g.publish("ops", "8")
			g.waitStream("an empty stream", func(stream jetstream.Stream) error {
				if left := stream.CachedInfo().State.Msgs; left > 0 {
					return fmt.Errorf("it has %d events", left)
				}
				return nil
			})
			g.wait("stuck", "a", "b")
			g.wait("ops", "1", "2", "3", "4", "5", "6", "7", "8")
		})
	}
}
