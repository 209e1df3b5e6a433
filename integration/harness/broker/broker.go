// Package broker runs real nats-server processes with JetStream on loopback.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/labelsync/labelsync/integration/harness/binaries"
	"github.com/labelsync/labelsync/integration/harness/chart"
	"github.com/labelsync/labelsync/integration/harness/process"
)

// Config describes a NATS deployment. The zero Config is one server with the
// chart's users, on which a client without credentials may do anything.
type Config struct {
	// Servers is how many servers form the cluster.
	Servers int
	// SyncInterval is JetStream's sync_interval, such as "always". The default is NATS's own.
	SyncInterval string
	// JetStream is appended to each server's jetstream block.
	JetStream string
	// Extra is appended to each server's configuration file.
	Extra string
}

// Broker is one server or a cluster of them.
type Broker struct {
	Servers []*Server

	extra string
	mu    sync.Mutex
	// instances are those that have users.
	instances []string
}

// Server is one nats-server. Its addresses and store outlast a stop.
type Server struct {
	// Name is how NATS refers to the server.
	Name string
	// Address is the host:port for clients.
	Address string
	// Process is nil before the first Start.
	Process *process.Process

	monitor, route, dir, config string
}

// New configures a broker and does not start it, so that its URL can be handed
// out while nothing listens there.
func New(ctx context.Context, config Config) (*Broker, error) {
	b := &Broker{extra: config.Extra, instances: []string{chart.Instance}}
	var routes []string
	for i := range max(1, config.Servers) {
		dir, dirErr := process.TempDir("nats")
		address, addressErr := process.ReserveAddress(ctx)
		monitor, monitorErr := process.ReserveAddress(ctx)
		route, routeErr := process.ReserveAddress(ctx)
		if err := errors.Join(dirErr, addressErr, monitorErr, routeErr); err != nil {
			return nil, err
		}
		b.Servers = append(b.Servers, &Server{Name: fmt.Sprint("n", i), Address: address, monitor: monitor, route: route, dir: dir})
		routes = append(routes, fmt.Sprintf("%q", "nats-route://"+route))
	}
	for _, s := range b.Servers {
		text := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\njetstream { store_dir: %q, sync_interval: %q\n%s\n}\n",
			s.Name, s.Address, s.monitor, s.store(), cmp.Or(config.SyncInterval, "2m"), config.JetStream)
		if len(b.Servers) > 1 {
			text += fmt.Sprintf("cluster { name: test, listen: %q, routes: [%s] }\n", s.route, strings.Join(routes, ", "))
		}
		s.config = text
	}
	return b, b.configure()
}

// URL returns the servers' URLs, separated by commas.
func (b *Broker) URL() string {
	urls := make([]string, len(b.Servers))
	for i, s := range b.Servers {
		urls[i] = "nats://" + s.Address
	}
	return strings.Join(urls, ",")
}

// Start starts the servers that are not running, and waits until JetStream is
// healthy on all of them.
func (b *Broker) Start(ctx context.Context) error {
	path, err := binaries.NATS.Path(ctx)
	if err != nil {
		return err
	}
	for _, s := range b.Servers {
		if s.Process != nil && s.Process.Running() {
			continue
		}
		if s.Process, err = process.Start("nats-server", path, []string{"--config", s.configFile()}, nil); err != nil {
			return err
		}
	}
	for _, s := range b.Servers {
		if err := s.Process.Until(ctx, "NATS to be healthy", func() error {
			_, err := process.Get(ctx, s.monitor, "/healthz")
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// Stop kills every server, and keeps the stores.
func (b *Broker) Stop() {
	for _, s := range b.Servers {
		s.Stop()
	}
}

// Wipe kills every server and deletes the stores.
func (b *Broker) Wipe() error {
	b.Stop()
	var errs []error
	for _, s := range b.Servers {
		errs = append(errs, os.RemoveAll(s.store()))
	}
	return errors.Join(errs...)
}

// Stop kills this server. Broker.Start brings it back.
func (s *Server) Stop() {
	if s.Process != nil {
		s.Process.Kill()
	}
}

func (s *Server) store() string      { return filepath.Join(s.dir, "store") }
func (s *Server) configFile() string { return filepath.Join(s.dir, "nats.conf") }
