// Package bus connects to NATS, embeds it when asked, and creates streams.
package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/services/internal/ops/health"
)

// Conn is one installation's connection to NATS. It reconnects for ever.
type Conn struct {
	NATS      *nats.Conn
	JetStream jetstream.JetStream
	// Instance begins the name of every stream and subject.
	Instance string
	Replicas int
	// Servers are the configured URLs, without credentials.
	Servers []string
	// Health is nil while connected, and otherwise names the cause.
	Health *health.Check

	domain string
	log    *slog.Logger
	// dial opens a further connection, to any of the servers.
	dial func() (*nats.Conn, error)
}

// Connect returns at once, also while NATS is down. role names the client to the server.
func Connect(s Settings, instance, role string, log *slog.Logger, more ...nats.Option) (*Conn, error) {
	hosts, err := s.hosts()
	if err != nil {
		return nil, err
	}
	options, err := s.securityOptions()
	if err != nil {
		return nil, err
	}
	connecting := health.NewCheck(log, "connecting to NATS at "+strings.Join(hosts, ","))
	problems := health.NewCheck(log, "talking to NATS")
	connected := func(*nats.Conn) { connecting.Set(nil) }
	failed := func(_ *nats.Conn, err error) {
		if err != nil {
			connecting.Set(err)
		}
	}
	// With an inbox of its own, a service can be barred from reading the answers to others.
	options = append(options, nats.Name(instance+"-"+role), nats.CustomInboxPrefix(nats.InboxPrefix+instance+"."+role))
	options = append(options, more...)
	once := slices.Concat(options, []nats.Option{nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})})
	options = append(options,
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(500*time.Millisecond),
		// A buffered message would be sent after its sender had given up on it, or lost the Lease.
		nats.ReconnectBufSize(-1),
		nats.PingInterval(3*time.Second), nats.MaxPingsOutstanding(3), nats.FlusherTimeout(10*time.Second),
		nats.ConnectHandler(connected), nats.ReconnectHandler(connected),
		nats.DisconnectErrHandler(failed), nats.ReconnectErrHandler(failed),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { problems.Set(err) }),
	)
	conn, err := nats.Connect(s.URL, options...)
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	js, err := openJetStream(conn, s.Domain)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("opening JetStream: %w", err)
	}
	return &Conn{
		NATS: conn, JetStream: js, Instance: instance, Replicas: s.Replicas, Servers: hosts, Health: connecting,
		domain: s.Domain, log: log, dial: func() (*nats.Conn, error) { return nats.Connect(s.URL, once...) },
	}, nil
}

// Through has every connection made by dial, which gets a URL's HOST:PORT as it is. timeout bounds the greeting.
func Through(dial func(address string) (net.Conn, error), timeout time.Duration) nats.Option {
	return func(o *nats.Options) error {
		o.CustomDialer, o.SkipHostLookup, o.IgnoreDiscoveredServers, o.Timeout = dialFunc(dial), true, true, timeout
		return nil
	}
}

type dialFunc func(address string) (net.Conn, error)

func (f dialFunc) Dial(_, address string) (net.Conn, error) { return f(address) }

// ErrDisconnected means that NATS cannot be reached. Health has logged why.
var ErrDisconnected = errors.New("not connected to NATS")

// Connected returns ErrDisconnected unless the connection is up.
func (c *Conn) Connected() error {
	if !c.NATS.IsConnected() {
		return ErrDisconnected
	}
	return nil
}

// WaitConnected blocks until the connection is up or ctx ends.
func (c *Conn) WaitConnected(ctx context.Context) error {
	err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) { return c.NATS.IsConnected(), nil })
	if err != nil {
		return fmt.Errorf("%w: %w", ErrDisconnected, errors.Join(c.Health.Err(), err))
	}
	return nil
}

// Epoch changes with each reconnection, after which the server may have lost anything.
func (c *Conn) Epoch() uint64 { return c.NATS.Stats().Reconnects }

// Close sends what is pending, then disconnects.
func (c *Conn) Close() {
	if c.NATS.IsConnected() {
		_ = c.NATS.FlushTimeout(2 * time.Second)
	}
	c.NATS.Close()
}
