package gateway

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

func TestAcrossFailover(t *testing.T) {
	type call = func(context.Context) error
	returns := func(err error) call { return func(context.Context) error { return err } }
	unanswered := func(ctx context.Context) error {
		<-ctx.Done()
		return fmt.Errorf("writing: %w", ctx.Err())
	}
	slow := func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(3 * time.Second):
			return nil
		}
	}
	full := &jetstream.APIError{ErrorCode: 10077}
	for name, c := range map[string]struct {
		connected call
		// The last try repeats.
		tries []call
		want  error
		takes time.Duration
	}{
		"a lost request is sent again": {returns(nil), []call{unanswered, returns(nil)}, nil, answerTimeout + retryPause},
		"an election is waited out": {
			returns(nil), []call{returns(bus.ErrDisconnected), returns(&jetstream.APIError{ErrorCode: errCodeNoLeader}), returns(nil)}, nil, 2 * retryPause,
		},
		"a slow store gets longer":        {returns(nil), []call{slow}, nil, answerTimeout + retryPause + 3*time.Second},
		"a full store is not tried again": {returns(nil), []call{returns(full), returns(nil)}, full, 0},
		"no quorum ends with the request": {returns(nil), []call{unanswered}, context.DeadlineExceeded, storeTimeout},
		"no server is a prompt failure":   {unanswered, []call{returns(nil)}, context.DeadlineExceeded, reconnectWait},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), storeTimeout)
				defer cancel()
				start, tried := time.Now(), 0
				err := acrossFailover(ctx, answerTimeout, c.connected, func(ctx context.Context) error {
					tried++
					return c.tries[min(tried, len(c.tries))-1](ctx)
				})
				if took := time.Since(start); !errors.Is(err, c.want) || took != c.takes {
					t.Errorf("got %v after %s, want %v after %s", err, took, c.want, c.takes)
				}
			})
		})
	}
}
