package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/services/internal/ops/health"
)

const (
	monitorEvery   = 2 * time.Second
	monitorTimeout = 3 * time.Second
	// One request is lost whenever a stream changes its leader.
	failureThreshold = 2
)

// Codes with which a cluster says that it has no leader, or none of a stream's servers.
const (
	codeClusterUnavailable jetstream.ErrorCode = 10008
	codeStreamOffline      jetstream.ErrorCode = 10118
)

// ErrNoQuorum means that a NATS cluster takes connections, and has no leader to answer for JetStream.
var ErrNoQuorum = errors.New("NATS has no quorum: most of its servers are down, cut off or full")

// Explain wraps the error of a JetStream request in ErrNoQuorum if that is what it means.
// A server that has lost its peers first drops requests, and says so only later.
func (c *Conn) Explain(err error) error {
	if HasErrorCode(err, codeClusterUnavailable, codeStreamOffline) || errors.Is(err, context.DeadlineExceeded) && c.NATS.ConnectedClusterName() != "" {
		return fmt.Errorf("%w (%w)", ErrNoQuorum, err)
	}
	return err
}

// Monitor tells health whether JetStream answers for the stream, which need not exist, until ctx ends.
// It also leaves a server that is cut off from its cluster. Such a server answers pings, so the
// client would stay with it for as long as that lasts.
func (c *Conn) Monitor(ctx context.Context, stream string, health *health.Check) {
	failures, pause := 0, monitorEvery
	_ = wait.DelayFunc(func() time.Duration { return pause }).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		if err := c.WaitConnected(ctx); err != nil {
			return false, err
		}
		err := probeStream(ctx, c.JetStream, stream)
		pause = monitorEvery / 4
		switch {
		case ctx.Err() != nil:
		case err == nil:
			failures, pause = 0, monitorEvery
			health.Set(nil)
		case c.Connected() == nil:
			if failures++; failures >= failureThreshold {
				health.Set(c.Explain(err))
				c.leaveIfCutOff(ctx, stream)
			}
		}
		return false, nil //nolint:nilerr // the failure is in health, and probing goes on
	})
}

// leaveIfCutOff reconnects only if another server does better, since services read everything again afterwards.
func (c *Conn) leaveIfCutOff(ctx context.Context, stream string) {
	if c.NATS.ConnectedClusterName() == "" {
		return
	}
	id, name := c.NATS.ConnectedServerId(), c.NATS.ConnectedServerName()
	other, err := c.dial()
	if err != nil {
		return
	}
	defer other.Close()
	if other.ConnectedServerId() == id || !c.serves(ctx, other, stream) {
		return
	}
	// An election may just have ended.
	if !c.serves(ctx, c.NATS, stream) && ctx.Err() == nil && c.NATS.ConnectedServerId() == id {
		c.log.Warn("leaving a NATS server that is cut off from its cluster", "server", name)
		_ = c.NATS.ForceReconnect()
	}
}

func (c *Conn) serves(ctx context.Context, conn *nats.Conn, stream string) bool {
	js, err := openJetStream(conn, c.domain)
	return err == nil && probeStream(ctx, js, stream) == nil
}

func probeStream(ctx context.Context, js jetstream.JetStream, name string) error {
	ctx, cancel := context.WithTimeout(ctx, monitorTimeout)
	defer cancel()
	stream, err := js.Stream(ctx, name)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil
	case err == nil && Leaderless(stream.CachedInfo()):
		return fmt.Errorf("%w (stream %s has no leader)", ErrNoQuorum, name)
	}
	return err
}

// Leaderless reports whether the stream can take no message, although one of its servers has described it.
func Leaderless(info *jetstream.StreamInfo) bool {
	return info.Cluster != nil && info.Cluster.Leader == ""
}
