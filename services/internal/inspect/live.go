package inspect

import (
	"context"
	"sync"
	"time"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

// liveResync is just under a second, so that a question which is asked each second always gets a new summary.
const liveResync = 900 * time.Millisecond

// Live has an Inspector for each cluster, for a view that asks again and again.
type Live struct {
	home *Inspector

	mu        sync.Mutex
	byCluster map[string]*Inspector
}

// Live follows the installation that i has found. nats is called for each question, and must answer at once.
func (i *Inspector) Live(nats func(context.Context) (*bus.Conn, error)) *Live {
	i.mu.Lock()
	defer i.mu.Unlock()
	options := i.options
	options.Cluster, options.ResyncPeriod, options.NATS, options.OnWarning, options.OnProgress = "", liveResync, nats, nil, nil
	options.setDefaults()
	return &Live{home: &Inspector{ctx: i.ctx, options: options, installation: i.installation, readAt: i.readAt}, byCluster: map[string]*Inspector{}}
}

// In takes a Cluster of the fleet, or "" for the installation as a whole. A Cluster is followed from the first question about it.
func (l *Live) In(ctx context.Context, cluster string) (*Inspector, error) {
	if cluster == "" {
		return l.home, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byCluster[cluster] == nil {
		installation, err := l.home.Installation(ctx)
		if err != nil {
			return nil, err
		}
		if !installation.Serves(cluster) {
			return nil, installation.UnknownCluster(cluster)
		}
		options := l.home.options
		options.Cluster = cluster
		l.byCluster[cluster] = &Inspector{ctx: l.home.ctx, options: options}
	}
	return l.byCluster[cluster], nil
}

// CommandLine words a command for this cluster, so that it can be pasted.
func (i *Inspector) CommandLine(args ...string) string {
	return i.options.CommandLine(i.options.Cluster, args...)
}
