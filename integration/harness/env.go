package harness

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/integration/harness/await"
	"github.com/labelsync/labelsync/integration/harness/broker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/integration/harness/proxy"
)

// Env is a cluster with an installation of labelsync whose services have not started yet.
type Env struct {
	*Cluster
	// NATS is nil in an Env whose services embed their own.
	NATS *broker.Broker
	// Proxy carries every service's requests to the API server. To leave it out,
	// set Install.Server to Plane.URL before a service starts.
	Proxy   *proxy.Proxy
	Install *install.Installation
	// AllowNATSDenials is for a test that gives the services fewer permissions than the chart does.
	AllowNATSDenials bool
}

// New returns the usual Env: a borrowed cluster that holds the Cluster API Cluster
// fixture.ClusterName, and one running NATS server.
func New(t testing.TB) *Env {
	t.Helper()
	cluster := NewCluster(t)
	cluster.Create(fixture.Cluster(fixture.ClusterName))
	return NewEnv(cluster, StartNATS(t, broker.Config{}))
}

// NewEnv puts an Env together from parts. With a nil server, only install.All can run.
func NewEnv(cluster *Cluster, server *broker.Broker) *Env {
	t := cluster.t
	t.Helper()
	front, err := proxy.Start(t.Context(), cluster.Plane)
	Must(t, err)
	t.Cleanup(front.Stop)

	url := ""
	if server != nil {
		url = server.URL()
	}
	installation, err := install.New(t.Context(), cluster.Plane, url)
	Must(t, err)
	installation.Server, installation.NATS = front.URL, server
	env := &Env{Cluster: cluster, NATS: server, Proxy: front, Install: installation}
	t.Cleanup(func() {
		installation.Stop()
		reviewLogs(t, installation.Services(), env.AllowNATSDenials)
	})
	return env
}

// NewNATS configures a NATS for the test, and leaves it stopped.
func NewNATS(t testing.TB, config broker.Config) *broker.Broker {
	t.Helper()
	skipIfShort(t)
	server, err := broker.New(t.Context(), config)
	Must(t, err)
	t.Cleanup(func() { Must(t, server.Wipe()) })
	return server
}

// StartNATS runs a NATS for the test.
func StartNATS(t testing.TB, config broker.Config) *broker.Broker {
	t.Helper()
	server := NewNATS(t, config)
	Must(t, server.Start(t.Context()))
	return server
}

// JetStream connects the test itself to NATS.
func (e *Env) JetStream(options ...nats.Option) jetstream.JetStream {
	e.t.Helper()
	conn, err := nats.Connect(e.NATS.URL(), append(options, nats.MaxReconnects(-1))...)
	Must(e.t, err)
	e.t.Cleanup(conn.Close)
	// A cluster that is electing a leader drops requests, so a poll must get to try again.
	const requestTimeout = 10 * time.Second
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	Must(e.t, err)
	return js
}

// Set adds NAME=VALUE settings for every service and command started from now on.
func (e *Env) Set(settings ...string) { e.Install.Settings = append(e.Install.Settings, settings...) }

// User returns the name under which a service talks to the API server.
func (e *Env) User(command install.Command) string { return e.Install.User(command).Name }

// Grant replaces a service's rights, which are install.Rights(command) at first.
func (e *Env) Grant(command install.Command, rights kube.Rights) {
	e.t.Helper()
	Must(e.t, e.Install.Grant(e.t.Context(), command, rights))
}

// Run runs an operator's command as the cluster's administrator.
func (e *Env) Run(args ...string) install.Result {
	e.t.Helper()
	return e.Invoke(install.Invocation{Args: args})
}

// Invoke is Run with settings or standard input.
func (e *Env) Invoke(call install.Invocation) install.Result {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(e.t.Context(), await.Patience)
	defer cancel()
	result, err := e.Install.Run(ctx, call)
	Must(e.t, err)
	return result
}

// NodeWrites selects the writes to a Node, or to any if name is empty.
func NodeWrites(name string) kube.Match {
	return kube.Match{Verb: "patch", Resource: "nodes", Name: name}
}

// WaitCaught returns the requests that a fault has met, once there are at least n.
func (e *Env) WaitCaught(fault *proxy.Fault, n int) kube.Requests {
	e.t.Helper()
	return e.waitRequests("the proxy to catch requests", n, fault.Caught)
}

// Release ends a hold, and returns the held requests once the API server has answered them.
func (e *Env) Release(hold *proxy.Fault) kube.Requests {
	e.t.Helper()
	hold.End()
	return e.waitRequests("answers to the held requests", len(hold.Caught()), hold.Answered)
}
