package service

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
)

// monitoredStreams has, for each command, the end of the name of a stream that its NATS user may ask about.
var monitoredStreams = map[string]string{"all": "-work", "watcher": "-work", "worker": "-work", "gateway": "-in"}

func embed(s Settings, log *slog.Logger) (*bus.Embedded, error) {
	dir := s.DataDir
	if dir == "" {
		config, err := kube.ManagedConfig()
		if err != nil {
			return nil, err
		}
		if dir, err = bus.DefaultDataDir(s.Instance, config.Host); err != nil {
			return nil, err
		}
	}
	embedded, err := bus.Embed(dir, log)
	if err != nil {
		return nil, settings.Invalid("LABELSYNC_DATA_DIR", dir, fmt.Sprintf("a writable folder for this process alone (%v)", err))
	}
	return embedded, nil
}

// supervise makes readiness depend on the embedded server's disk.
func supervise(embedded *bus.Embedded) Setup {
	return func(r *Runtime) (Service, error) {
		check := r.Require("writing to the data folder " + embedded.Dir)
		return func(ctx context.Context) error { return embedded.Supervise(ctx, check) }, nil
	}
}

// monitor makes readiness depend on JetStream, for a standby watcher too. It does not
// depend on who leads or on the stream's existence, so a new Pod can be ready beside an old one.
func monitor(stream string) Setup {
	return func(r *Runtime) (Service, error) {
		check := r.Require("using JetStream")
		return func(ctx context.Context) error {
			r.Bus.Monitor(ctx, stream, check)
			return nil
		}, nil
	}
}
