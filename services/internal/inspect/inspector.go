// Package inspect answers questions about an installation: Overview, Explain, Status,
// Timeline and Simulate. It writes and prints nothing.
package inspect

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

// Options say what to inspect. Home is required.
type Options struct {
	// Home is the cluster that holds the Lease and the rules.
	Home *APIServer
	// Instance and Namespace narrow the search for the installation.
	Instance, Namespace string
	// NamespaceIsHint searches the other namespaces too, if Namespace has no such installation.
	NamespaceIsHint bool
	// Cluster is NAMESPACE/NAME in a fleet, and empty otherwise.
	Cluster string
	// ResyncPeriod is how often the Lease, pauses and summary are read again, or zero for never.
	// They are not watched, as that needs rights which operators may lack.
	ResyncPeriod time.Duration
	// Clock is the time at which questions are answered. Timeouts go by real time.
	Clock clock.WithTicker
	// NATS returns a connection that the caller closes. Without one, only the claims on Nodes are known.
	NATS func(context.Context) (*bus.Conn, error)
	// CommandLine words a command that an answer suggests.
	CommandLine func(cluster string, args ...string) string
	// OnWarning is told of doubts about which installation is meant, and OnProgress of steps that may be slow.
	OnWarning  func(format string, args ...any)
	OnProgress func(activity string) (done func())
}

func (o *Options) setDefaults() {
	if o.Clock == nil {
		o.Clock = clock.RealClock{}
	}
	if o.NATS == nil {
		o.NATS = func(context.Context) (*bus.Conn, error) { return nil, bus.ErrDisconnected }
	}
	if o.CommandLine == nil {
		o.CommandLine = func(cluster string, args ...string) string {
			if cluster != "" {
				args = append(args, "--cluster", cluster)
			}
			return "labelsync " + strings.Join(args, " ")
		}
	}
	if o.OnWarning == nil {
		o.OnWarning = func(string, ...any) {}
	}
	if o.OnProgress == nil {
		o.OnProgress = func(string) func() { return func() {} }
	}
}

// Inspector is safe for concurrent use, and no question changes the answer to another.
type Inspector struct {
	// ctx bounds the caches, which start when a question first needs them.
	ctx     context.Context
	options Options

	mu           sync.Mutex
	installation *Installation
	readAt       time.Time
	workload     *APIServer

	// plannerMu guards the planner that all calls to Explain share.
	plannerMu sync.Mutex
	planner   *readOnlyPlanner

	// nodesMu guards the Nodes that all calls to Overview share.
	nodesMu sync.Mutex
	nodes   *followedNodes

	notes    claimNotes
	timeline lastTimeline
}

// Open finds the installation. That there is none is no error, as only Status
// needs one. The Inspector follows the cluster until ctx ends.
func Open(ctx context.Context, options Options) (*Inspector, error) {
	options.setDefaults()
	i := &Inspector{ctx: ctx, options: options}
	if _, err := i.Installation(ctx); err != nil {
		return nil, err
	}
	return i, nil
}

// Installation is at most ResyncPeriod old. Callers must not change it.
func (i *Inspector) Installation(ctx context.Context) (*Installation, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	now, period := i.options.Clock.Now(), i.options.ResyncPeriod
	if i.installation == nil || period > 0 && now.Sub(i.readAt) >= period {
		found, err := i.findInstallation(ctx)
		// A resync that one caller interrupts must not leave the others without the state.
		if err != nil || i.installation != nil && ctx.Err() != nil {
			return found, err
		}
		i.installation, i.readAt, i.workload = found, now, nil
	}
	return i.installation, nil
}

func (i *Inspector) connectedNATS(ctx context.Context) (*bus.Conn, error) {
	conn, err := i.options.NATS(ctx)
	if err != nil {
		return nil, err
	}
	return conn, conn.Connected()
}

// ErrClusterNeeded means that a question about Nodes names no Cluster of the fleet.
var ErrClusterNeeded = errors.New("this installation serves a fleet: name a Cluster with --cluster NAMESPACE/NAME")

// NodeServer is the cluster that holds the Nodes: Options.Cluster, or else Options.Home.
func (i *Inspector) NodeServer(ctx context.Context) (*APIServer, error) {
	installation, err := i.Installation(ctx)
	switch cluster := i.options.Cluster; {
	case err != nil:
		return nil, err
	case cluster == "" && installation.State.Installation.Fleet:
		return nil, ErrClusterNeeded
	case cluster == "":
		return i.options.Home, nil
	case installation.State.Installed && !installation.State.Installation.Fleet:
		return nil, installation.UnknownCluster(cluster)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.workload == nil {
		i.workload, err = i.options.Home.workloadServer(ctx, i.options.Cluster)
	}
	return i.workload, err
}
