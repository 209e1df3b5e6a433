// Package service starts what every labelsync process needs, and runs services on it.
package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/ops"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
	"github.com/labelsync/labelsync/services/internal/ops/tracing"
	"github.com/labelsync/labelsync/services/internal/ops/version"
)

// cacheGCPercent stands in for Go's 100, with which the garbage grows as large as the caches.
const cacheGCPercent = 50

// Runtime is what the services of one process share.
type Runtime struct {
	Instance string
	Log      *slog.Logger
	Bus      *bus.Conn
	Metrics  prometheus.Registerer
	Tracer   tracing.Tracer
	// EmbeddedDir is the data folder of the embedded NATS, if there is one.
	EmbeddedDir string
	required    []*health.Check
	// leadership is nil on an external NATS.
	leadership *leadership
}

// Require returns a check that must pass for /readyz. Call it from a Setup, not later.
func (r *Runtime) Require(what string) *health.Check {
	return r.require(health.NewCheck(r.Log, what))
}

func (r *Runtime) require(check *health.Check) *health.Check {
	check.Require()
	r.required = append(r.required, check)
	return check
}

// Service runs until ctx ends, then finishes what it holds and returns nil.
type Service func(ctx context.Context) error

// Setup prepares a service without waiting for any outside system.
type Setup func(*Runtime) (Service, error)

// Loader reads a service's settings, so that a bad one stops the process before anything starts.
type Loader func(ctx context.Context) (Setup, error)

// Load makes a Loader from a service's constructor.
func Load[S any, P interface {
	*S
	settings.Validator
}](build func(*Runtime, S) (Service, error)) Loader {
	return func(ctx context.Context) (Setup, error) {
		var s S
		if err := settings.Load(ctx, P(&s)); err != nil {
			return nil, err
		}
		return func(runtime *Runtime) (Service, error) { return build(runtime, s) }, nil
	}
}

// Process is one command's set of services.
type Process struct {
	Name     string
	Services []Loader
	// MayEmbedNATS starts a NATS server when no URL is set.
	MayEmbedNATS bool
	// HoldsCaches collects garbage sooner, since most of such a process's heap stays live.
	HoldsCaches bool
	// MemoryLimit is Go's soft limit in bytes, unless GOMEMLIMIT is set. Zero is none.
	MemoryLimit int64
}

// Run returns when ctx has ended and every service has finished, or when one fails.
func (p Process) Run(ctx context.Context) error {
	var s Settings
	if err := settings.Load(ctx, &s); err != nil {
		return err
	}
	setups := make([]Setup, len(p.Services))
	for i, load := range p.Services {
		var err error
		if setups[i], err = load(ctx); err != nil {
			return err
		}
	}
	if s.NATS.URL == "" && !p.MayEmbedNATS {
		return errors.New("LABELSYNC_NATS_URL is not set: expected an address such as nats://127.0.0.1:4222 (only 'labelsync all' brings its own NATS)")
	}

	if p.HoldsCaches && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(cacheGCPercent)
	}
	if p.MemoryLimit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(p.MemoryLimit)
	}
	log := newLogger(s)
	log.Info("starting", "command", p.Name, "version", version.String(), "instance", s.Instance)
	server, err := ops.Listen(ctx, s.OpsAddr, s.Profiles, log)
	if err != nil {
		return settings.Invalid("LABELSYNC_OPS_ADDR", s.OpsAddr, fmt.Sprintf("a free address (%v)", err))
	}
	defer server.Close()
	runtime := &Runtime{Instance: s.Instance, Log: log, Metrics: server.Metrics}
	if runtime.Tracer, err = tracing.Start(ctx, s.Tracing, s.Instance, p.Name, log); err != nil {
		return err
	}
	defer runtime.Tracer.Close()
	if s.NATS.URL == "" {
		embedded, err := embed(s, log)
		if err != nil {
			return err
		}
		defer embedded.Close()
		s.NATS, runtime.EmbeddedDir = bus.Settings{URL: embedded.URL, Replicas: 1}, embedded.Dir
		if runtime.leadership, err = newLeadership(embedded.Dir, log); err != nil {
			return err
		}
		setups = append(setups, supervise(embedded))
	}
	conn, err := bus.Connect(s.NATS, s.Instance, p.Name, log)
	if err != nil {
		return err
	}
	defer conn.Close()
	runtime.require(conn.Health)
	runtime.Bus = conn
	if suffix, usesJetStream := monitoredStreams[p.Name]; usesJetStream {
		setups = append(setups, monitor(s.Instance+suffix))
	}
	return runAll(ctx, runtime, server, setups)
}

func runAll(ctx context.Context, runtime *Runtime, server *ops.Server, setups []Setup) error {
	services := make([]Service, len(setups))
	for i, setup := range setups {
		var err error
		if services[i], err = setup(runtime); err != nil {
			return err
		}
	}
	server.SetRequired(runtime.required)
	defer context.AfterFunc(ctx, func() { runtime.Log.Info("stopping") })()
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range services {
		group.Go(func() error { return run(ctx) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	runtime.Log.Info("stopped")
	return nil
}
