package containers

import (
	"context"
	"fmt"
	"strings"

	"github.com/labelsync/labelsync/integration/harness/chart"
	"github.com/labelsync/labelsync/integration/harness/containers/images"
)

// The ports of a NATS server.
const (
	NATSPort        = 4222
	NATSMonitorPort = 8222
)

// NATSConfig describes a NATS deployment. The zero value is one server.
type NATSConfig struct {
	Servers int
	// JetStream is added to each server's jetstream block, such as "max_file_store: 8MB".
	JetStream string
	// DataBytes is that of each server's Spec. With it, a stop wipes the store.
	DataBytes int64
}

// NATS is one server or a cluster of them, named nats-0, nats-1 and so on.
type NATS struct{ Servers []*Container }

// StartNATS returns once JetStream is healthy on every server.
func (n *Network) StartNATS(ctx context.Context, config NATSConfig) (*NATS, error) {
	users, err := chart.TestNATSConfig(chart.Instance)
	if err != nil {
		return nil, err
	}
	pings, err := chart.RoutePings()
	if err != nil {
		return nil, err
	}
	var routes []string
	for i := range max(1, config.Servers) {
		routes = append(routes, fmt.Sprintf(`"nats-route://nats-%d:6222"`, i))
	}
	cluster := &NATS{}
	for i := range routes {
		name := fmt.Sprint("nats-", i)
		text := fmt.Sprintf("server_name: %s\nport: %d\nhttp_port: %d\njetstream {\nstore_dir: /data\n%s\n}\n", name, NATSPort, NATSMonitorPort, config.JetStream)
		if len(routes) > 1 {
			// Advertised addresses would go stale, and the test could not reach them.
			text += fmt.Sprintf("cluster { name: test, port: 6222, no_advertise: true, %s, routes: [%s] }\n", pings, strings.Join(routes, ", "))
		}
		server, err := n.Run(ctx, Spec{
			Name: name, Image: images.NATS, Args: []string{"--config", FilesDir + "/nats.conf"},
			Files: map[string][]byte{"nats.conf": []byte(text + users)}, Ports: []int{NATSPort, NATSMonitorPort}, DataBytes: config.DataBytes,
		})
		if err != nil {
			return nil, err
		}
		cluster.Servers = append(cluster.Servers, server)
	}
	return cluster, cluster.AwaitReady(ctx)
}

// AwaitReady returns once JetStream is healthy on every server.
func (n *NATS) AwaitReady(ctx context.Context) error {
	for _, server := range n.Servers {
		if err := server.AwaitPage(ctx, NATSMonitorPort, "/healthz"); err != nil {
			return err
		}
	}
	return nil
}

// URL returns the servers' URLs for the test itself.
func (n *NATS) URL() string {
	return n.urls(func(server *Container) string { return server.Address(NATSPort) })
}

// URLFor returns the servers' URLs on the network, signed in as one of the chart's users.
func (n *NATS) URLFor(user string) string {
	return chart.SignIn(n.urls(func(server *Container) string { return fmt.Sprintf("%s:%d", server.Name, NATSPort) }), chart.Instance, user)
}

func (n *NATS) urls(address func(*Container) string) string {
	urls := make([]string, len(n.Servers))
	for i, server := range n.Servers {
		urls[i] = "nats://" + address(server)
	}
	return strings.Join(urls, ",")
}
