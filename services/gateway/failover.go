package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

const (
	// answerTimeout is far above what a stream's leader takes for a claim. A request that is sent
	// while leaders change gets no answer at all.
	answerTimeout = 2 * time.Second
	// reconnectWait is enough to connect to another server, and short enough for a prompt 503 if there is none.
	reconnectWait = time.Second
	retryPause    = 100 * time.Millisecond
)

// acrossFailover calls try, with tryTimeout, again and again while a NATS cluster changes leaders, until ctx
// ends. So replacing its servers one at a time refuses no sender. It must be safe to repeat try.
func acrossFailover(ctx context.Context, tryTimeout time.Duration, waitConnected, try func(context.Context) error) error {
	within := func(timeout time.Duration, do func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return do(ctx)
	}
	for {
		if err := within(reconnectWait, waitConnected); err != nil {
			return err
		}
		err := within(tryTimeout, try)
		if !isFailover(err) {
			return err
		}
		if errors.Is(err, context.DeadlineExceeded) {
			tryTimeout *= 2 // NATS may only be slow.
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(retryPause):
		}
	}
}

// errCodeNoLeader is "JetStream system temporarily unavailable".
const errCodeNoLeader jetstream.ErrorCode = 10008

func isFailover(err error) bool {
	for _, cause := range []error{
		context.DeadlineExceeded, bus.ErrDisconnected, nats.ErrReconnectBufExceeded, nats.ErrNoResponders, jetstream.ErrNoStreamResponse,
	} {
		if errors.Is(err, cause) {
			return true
		}
	}
	return bus.HasErrorCode(err, errCodeNoLeader)
}
