package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/labelsync/labelsync/services/gateway/share"
	"github.com/labelsync/labelsync/services/internal/ops/health"
)

const (
	headerTimeout = 10 * time.Second
	bodyTimeout   = 30 * time.Second
	// responseTimeout is how long a client may take to read a response, or a page of a long one.
	responseTimeout = 30 * time.Second
	// idleTimeout is above that of load balancers, which would otherwise reuse a closed connection.
	idleTimeout    = 11 * time.Minute
	maxHeaderBytes = 64 << 10
	// An HTTP/2 connection's window is that of all its streams, so that one that waits for a share blocks no other.
	maxStreams, streamWindow = 16, 64 << 10
	// drainTimeout is under the 30 s that Kubernetes waits after SIGTERM.
	drainTimeout = 25 * time.Second

	certificateReloadEvery = 5 * time.Second
)

// serveHTTP serves until ctx ends, and then finishes the requests that it has begun.
func (g *gateway) serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	listener = share.NewListener(listener, maxConnectionBytes)
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout, IdleTimeout: idleTimeout,
		WriteTimeout: bodyTimeout + maxWait + maxStoreTimeout,
		ConnContext:  share.ConnContext, ConnState: share.ConnState,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: maxStreams, MaxReadFrameSize: 16 << 10,
			MaxReceiveBufferPerConnection: maxStreams * streamWindow, MaxReceiveBufferPerStream: streamWindow,
		},
		// Port scans and failed handshakes would fill the log.
		ErrorLog: slog.NewLogLogger(g.log.Handler(), slog.LevelDebug),
	}
	serve := func() error { return server.Serve(listener) }
	if g.settings.CertFile != "" {
		pair := &keyPair{settings: g.settings, health: health.NewCheck(g.log, "reloading the gateway's certificate")}
		if _, err := pair.current(nil); err != nil {
			return err
		}
		server.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: pair.current}
		serve = func() error { return server.ServeTLS(listener, "", "") }
	}
	failed := make(chan error, 1)
	go func() { failed <- serve() }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving the gateway: %w", err)
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if errors.Is(server.Shutdown(drain), context.DeadlineExceeded) {
		g.log.Warn("closing connections whose requests did not finish in time")
	}
	_ = server.Close()
	return nil
}

// keyPair picks up a renewed certificate, and keeps the last good one while the files do not fit together.
type keyPair struct {
	settings Settings
	health   *health.Check

	mu     sync.Mutex
	loaded *tls.Certificate
	readAt time.Time
}

func (p *keyPair) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.readAt) > certificateReloadEvery {
		pair, err := p.settings.keyPair()
		if err == nil {
			p.loaded = &pair
		} else if p.loaded == nil {
			return nil, err
		}
		p.readAt = time.Now()
		p.health.Set(err)
	}
	return p.loaded, nil
}
