package inspect

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/services/internal/nats/audit"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

// lossyStream drops the request of its first consumer.
type lossyStream struct {
	jetstream.Stream
	lost bool
}

func (s *lossyStream) OrderedConsumer(ctx context.Context, config jetstream.OrderedConsumerConfig) (jetstream.Consumer, error) {
	consumer, err := s.Stream.OrderedConsumer(ctx, config)
	if s.lost {
		return consumer, err
	}
	s.lost = true
	return unaskedConsumer{consumer}, err
}

type unaskedConsumer struct{ jetstream.Consumer }

func (unaskedConsumer) Messages(...jetstream.PullMessagesOpt) (jetstream.MessagesContext, error) {
	return silence{}, nil
}

type silence struct{ jetstream.MessagesContext }

func (silence) Next(...jetstream.NextOpt) (jetstream.Msg, error) { return nil, nats.ErrTimeout }
func (silence) Stop()                                            {}

func TestHistoryRepeatsARequestThatNATSDropped(t *testing.T) {
	t.Parallel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	log := slog.New(slog.DiscardHandler)
	server, err := bus.Embed(t.TempDir(), log)
	check(err)
	t.Cleanup(server.Close)
	conn, err := bus.Connect(bus.Settings{URL: server.URL, Replicas: 1}, "test", "cli", log)
	check(err)
	t.Cleanup(conn.Close)
	check(conn.WaitConnected(ctx))
	stream, err := audit.NewLog(conn, "cli").Open(ctx)
	check(err)
	_, err = conn.JetStream.Publish(ctx, "test.audit.operator", []byte("event"))
	check(err)

	read := ""
	reader := &AuditReader{Conn: conn, Subject: "test.audit.>", OnEvent: func(data []byte) error {
		read += string(data)
		return nil
	}}
	if err := reader.read(ctx, &lossyStream{Stream: stream}, false); err != nil || read != "event" {
		t.Errorf("it read %q (%v)", read, err)
	}
}
