// Package inbox is the stream that keeps senders' NATS messages until a gateway has handled them.
package inbox

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/ops/health"
)

const (
	// AckWait is how long a gateway may be silent about a message before another gets it.
	AckWait = 6 * time.Second

	maxBytes       = 256 << 20
	maxPerSender   = 100_000
	ensureEvery    = 2 * time.Second
	requestTimeout = 5 * time.Second
)

// Subject is where a sender publishes.
func Subject(instance, sender string) string { return instance + ".in." + sender }

// Sender is the reverse of Subject. The result is the publisher's text, and may be no valid name.
func Sender(instance, subject string) string {
	return strings.TrimPrefix(subject, Subject(instance, ""))
}

func streamName(conn *bus.Conn) string { return conn.Instance + "-in" }

// Open creates the stream if it is missing. When it is full, publishers get an error and nothing is dropped.
func Open(ctx context.Context, conn *bus.Conn) (jetstream.Stream, error) {
	return conn.EnsureStream(ctx, jetstream.StreamConfig{
		Name:        streamName(conn),
		Description: "labelsync: senders' events that no gateway has handled yet",
		Subjects:    []string{Subject(conn.Instance, ">")},
		Retention:   jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage,
		Discard: jetstream.DiscardNew, MaxBytes: maxBytes,
		DiscardNewPerSubject: true, MaxMsgsPerSubject: maxPerSender,
	})
}

var errStuck = errors.New("senders' events have waited for over a minute: no gateway runs, or one cannot store them; run 'labelsync doctor'")

func stuckErr(info *jetstream.StreamInfo) error {
	if info.State.Msgs > 0 && info.TimeStamp.Sub(info.State.FirstTime) > time.Minute {
		return errStuck
	}
	return nil
}

// Keep has the stream exist until ctx ends, so that senders can publish while no gateway runs.
func Keep(ctx context.Context, conn *bus.Conn, log *slog.Logger) {
	opening := health.NewCheck(log, "opening the stream for senders' events")
	flowing := health.NewCheck(log, "passing senders' events from NATS to a gateway")
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if conn.WaitConnected(ctx) != nil {
			return
		}
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		stream, err := Open(attempt, conn)
		cancel()
		if ctx.Err() == nil && conn.Connected() == nil {
			opening.Set(err)
			if err == nil {
				flowing.Set(stuckErr(stream.CachedInfo()))
			}
		}
	}, ensureEvery)
}
