package watcher

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

const (
	// sharedSeats events may wait, beside those that keep the workers busy.
	sharedSeats = 64
	// Each source may have this many urgent events more.
	urgentSeats = 8
	// Half of a worker's default slots, so that retries that hang leave the other half free.
	retrySeats = 8
	// A retry that fails leaves its seat empty for about this long. So hopeless
	// Nodes cost some 30 attempts a second in all, and a recovery runs at full speed.
	retryRest = 500 * time.Millisecond

	sampleEvery   = time.Second
	sampleTimeout = 5 * time.Second
	// Workers count as absent after this many samples with no sign of one.
	quietSamples = 2
)

// queueLink is what the watcher knows about one cluster's queue.
type queueLink struct {
	// cleared means that no earlier leader's events are left, so publishing may begin.
	cleared atomic.Bool
	// heard is set by each outcome.
	heard, noWorkers    atomic.Bool
	opening, publishing *health.Check

	mu sync.Mutex
	// owed are the Nodes to plan again once the queue works.
	owed map[string]bool
}

func newQueueLink(log *slog.Logger) *queueLink {
	return &queueLink{
		opening: health.NewCheck(log, "opening the work queue"), publishing: health.NewCheck(log, "publishing work"),
		owed: map[string]bool{},
	}
}

func (l *queueLink) owe(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owed[name] = true
}

func (l *queueLink) takeOwed() map[string]bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	owed := l.owed
	l.owed = map[string]bool{}
	return owed
}

// incarnation changes whenever NATS may have lost events.
type incarnation struct {
	epoch   uint64
	created int64
}

// watchQueue keeps the queue in existence, publishes again what it may have
// lost, and fits the seats to the workers.
func (c *cluster) watchQueue(ctx context.Context) {
	var (
		consumer jetstream.Consumer
		known    incarnation
		quiet    int
	)
	for c.conn.WaitConnected(ctx) == nil {
		epoch := c.conn.Epoch()
		info, err := c.sample(ctx, &consumer)
		if ctx.Err() == nil && c.conn.Connected() == nil {
			c.link.opening.Set(err)
		}
		if err == nil {
			if current := (incarnation{epoch, info.Created.UnixNano()}); current != known {
				known = current
				c.doubtAll()
			}
			if quiet++; c.link.heard.Swap(false) || info.NumWaiting+info.NumAckPending > 0 {
				quiet = 0
			}
			c.fitSeats(quiet >= quietSamples, info.NumAckPending)
			for name := range c.link.takeOwed() {
				c.planning.add(name, plan.SourceID{}, source.Resumed)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(sampleEvery):
		}
	}
}

func (c *cluster) sample(ctx context.Context, consumer *jetstream.Consumer) (*jetstream.ConsumerInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	if *consumer != nil {
		if info, err := (*consumer).Info(ctx); err == nil {
			return info, nil
		}
		*consumer = nil
	}
	opened, err := c.queue.Open(ctx)
	if err != nil {
		return nil, err
	}
	// An earlier leader's events may ask for what is no longer wanted. Those that are still needed are published anew.
	if !c.link.cleared.Load() {
		if !c.elector.Leading() {
			return nil, errors.New("no longer leading")
		}
		if err := c.queue.Clear(ctx); err != nil {
			return nil, err
		}
		c.link.cleared.Store(true)
	}
	*consumer = opened
	return opened.CachedInfo(), nil
}

func (c *cluster) doubtAll() {
	for name, state := range c.states() {
		state.mu.Lock()
		if state.delivery.doubt() {
			c.link.owe(name)
		}
		state.mu.Unlock()
	}
}

// fitSeats lets everything through when no worker runs, so that an autoscaler sees the whole backlog.
func (c *cluster) fitSeats(noWorkers bool, inProgress int) {
	c.link.noWorkers.Store(noWorkers)
	if noWorkers {
		c.inflight.resize(math.MaxInt)
		c.retries.resize(math.MaxInt)
		return
	}
	c.inflight.resize(sharedSeats + 2*inProgress)
	c.retries.resize(retrySeats)
}
