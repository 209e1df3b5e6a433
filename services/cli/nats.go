package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
)

const (
	connectTimeout  = 10 * time.Second
	optionalTimeout = 3 * time.Second
)

// nats connects to the installation's NATS. The session closes the connection.
func (s *session) nats(ctx context.Context) (*bus.Conn, error) {
	if s.conn != nil {
		return s.conn, nil
	}
	var target bus.Settings
	if err := settings.Load(ctx, &target); err != nil {
		return nil, err
	}
	// Given both of these, a command that needs only NATS needs no API server.
	instance := s.namedInstance()
	if instance == "" || target.URL == "" {
		found, err := s.installation(ctx)
		if err != nil {
			return nil, err
		}
		instance = found.Instance
	}
	// A stream that a command has to create gets as many replicas as the services would give it.
	if s.found != nil {
		target.Replicas = max(target.Replicas, s.found.State.Installation.NATS.Replicas)
	}
	var err error
	if target.URL == "" {
		s.conn, err = s.findNATS(ctx, target)
	} else {
		s.conn, err = connectDirectly(ctx, target, instance)
	}
	return s.conn, err
}

const natsAdvice = "set LABELSYNC_NATS_URL and its credentials; for a NATS of your own inside the cluster, first run 'kubectl port-forward' to its port 4222"

func connectDirectly(ctx context.Context, target bus.Settings, instance string) (*bus.Conn, error) {
	conn, err := bus.Connect(target, instance, natsUser, quiet)
	if err != nil {
		return nil, err
	}
	if err := firstAttempt(ctx, conn); err != nil {
		conn.Close()
		return nil, fmt.Errorf("NATS cannot be reached at %s: %w\n%s", strings.Join(conn.Servers, ","), err, natsAdvice)
	}
	return conn, nil
}

func (s *session) connectThroughPods(ctx context.Context, target bus.Settings, find func(context.Context) (podRoute, error)) (*bus.Conn, error) {
	route, err := find(ctx)
	if err != nil {
		return nil, s.routeErr(ctx, route, err)
	}
	// ctx bounds the first connection, and none of the later ones.
	dialing, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, giveUp)()
	target.URL = strings.Join(route.urls, ",")
	conn, err := bus.Connect(target, s.found.Instance, natsUser, quiet, bus.Through(s.podDialer(dialing), forwardTimeout))
	if err != nil {
		return nil, err
	}
	if err := firstAttempt(ctx, conn); err != nil {
		conn.Close()
		return nil, s.routeErr(ctx, route, err)
	}
	return conn, nil
}

// firstAttempt does not wait for NATS to come back, as services do.
func firstAttempt(ctx context.Context, conn *bus.Conn) error {
	return wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, connectTimeout, true, func(context.Context) (bool, error) {
		if err := conn.Health.Err(); err != nil && !errors.Is(err, health.ErrStarting) && conn.Connected() != nil {
			return false, err
		}
		return conn.Connected() == nil, nil
	})
}

// findNATS connects to what the installation has published.
func (s *session) findNATS(ctx context.Context, target bus.Settings) (_ *bus.Conn, err error) {
	published := s.found.State.Installation.NATS
	switch {
	// Credentials that the user gave are for the published addresses.
	case isChartNATS(s.found.Instance, published.URLs) && !target.HasCredentials():
		return s.connectThroughPods(ctx, target, s.routeToChartNATS)
	case len(published.URLs) > 0:
		target.URL = strings.Join(published.URLs, ",")
	default:
		if target.URL, err = s.localEmbeddedURL(s.found); err != nil && s.embeddedInPod() {
			return s.connectThroughPods(ctx, target, s.routeToEmbeddedNATS)
		} else if err != nil {
			return nil, err
		}
	}
	return connectDirectly(ctx, target, s.found.Instance)
}

// embeddedInPod reports whether the last leader was the Pod of the chart's mode 'single'.
func (s *session) embeddedInPod() bool {
	return s.found.Lease != nil && strings.HasPrefix(s.found.Lease.Holder(), chartName(s.found.Instance, allComponent)+"-0_")
}

// localEmbeddedURL is the address of an embedded server on this machine.
func (s *session) localEmbeddedURL(found *inspect.Installation) (_ string, err error) {
	published := found.State.Installation.NATS
	dir := cmp.Or(published.DataDir, strings.TrimSpace(os.Getenv("LABELSYNC_DATA_DIR")))
	if dir == "" {
		if dir, err = bus.DefaultDataDir(found.Instance, s.home.Config.Host); err != nil {
			return "", err
		}
	}
	url, err := bus.EmbeddedURL(dir)
	// Two machines may have data folders of the same name.
	holder, holderErr := bus.LastHolder(dir)
	switch {
	case err == nil && holderErr == nil && holder == "" && found.Watcher != "":
		return "", fmt.Errorf("NATS cannot be reached: the 'labelsync all' on %s is a standby with a data folder of its own\nrun this command where the leader, %s, runs", dir, found.Watcher)
	case err == nil:
		return url, nil
	case published.DataDir != "":
		return "", fmt.Errorf("NATS cannot be reached: it is embedded in 'labelsync all', and its address cannot be read: %w\nrun this command where 'labelsync all' runs, as the same user", err)
	default:
		return "", fmt.Errorf("NATS cannot be found: no watcher has published its address, and no embedded server runs on %s\n%s", dir, natsAdvice)
	}
}

// optionalNATS is for the commands that work without NATS, and should not wait long for it.
func (s *session) optionalNATS(ctx context.Context) (*bus.Conn, error) {
	if _, err := s.installation(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, optionalTimeout)
	defer cancel()
	return s.nats(ctx)
}
