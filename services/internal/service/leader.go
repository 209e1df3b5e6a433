package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/ops/health"
)

const (
	// firstLeaseWait is longer than one request for the Lease may take.
	firstLeaseWait = 6 * time.Second
	// takeoverWait is longer than it takes to replace a leader that has crashed.
	takeoverWait = 20 * time.Second
)

// ErrStandby means that the leading watcher does not read this process's embedded NATS.
var ErrStandby = errors.New("this 'labelsync all' is a standby with a data folder of its own, so nobody would apply its claims")

var errLeaderUnknown = errors.New("it is not known yet whether this 'labelsync all' leads, and only the leader's claims are applied")

// CheckLeader returns nil if what this process stores in NATS is for the leading watcher to read,
// as it always is on an external NATS. Any error but ErrStandby means that it cannot be told yet.
func (r *Runtime) CheckLeader(ctx context.Context) error {
	if r.leadership == nil {
		return nil
	}
	return r.leadership.check(ctx)
}

// ObserveLease takes the holder, or the error, of each of the watcher's requests for the Lease.
func (r *Runtime) ObserveLease(holder, self string, err error) {
	if r.leadership != nil {
		r.leadership.observe(holder, self, err)
	}
}

// leadership knows whether the last holder of the Lease was a process on this data folder.
// The folder remembers it, so neither a restart nor an API server outage changes the answer.
type leadership struct {
	dir    string
	log    *slog.Logger
	health *health.Check
	// observed is closed once a request for the Lease has named a holder or failed.
	observed    chan struct{}
	setObserved func()

	mu sync.Mutex
	// identity is the holder that stands for this folder, if one does.
	identity string
	err      error
	// Before takeoverDeadline, an unknown holder may be an earlier release that crashed on this folder.
	takeoverDeadline time.Time
}

func newLeadership(dir string, log *slog.Logger) (*leadership, error) {
	l := &leadership{dir: dir, log: log, health: health.NewCheck(log, "taking claims"), observed: make(chan struct{})}
	l.setObserved = sync.OnceFunc(func() { close(l.observed) })
	identity, err := bus.LastHolder(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// An upgraded folder goes on taking claims until another is seen to lead.
		l.takeoverDeadline = time.Now().Add(takeoverWait)
	case err != nil:
		return nil, fmt.Errorf("reading the data folder: %w", err)
	case identity == "":
		l.err = errLeaderUnknown
	}
	l.identity = identity
	return l, nil
}

func (l *leadership) observe(holder, self string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err != nil:
		if errors.Is(l.err, errLeaderUnknown) {
			l.err = fmt.Errorf("%w: %w", errLeaderUnknown, err)
		}
	case holder == "":
		// The election that follows decides.
		return
	case holder == self || holder == l.identity:
		l.takeoverDeadline = time.Time{}
		l.set(holder, nil)
	case time.Now().Before(l.takeoverDeadline):
		l.err = fmt.Errorf("%w: %s holds the Lease", errLeaderUnknown, holder)
	default:
		l.set("", fmt.Errorf("%w: %s holds the Lease; send them there, or give both the same LABELSYNC_NATS_URL", ErrStandby, holder))
	}
	l.setObserved()
}

func (l *leadership) set(identity string, refusal error) {
	if identity != l.identity || errors.Is(refusal, ErrStandby) != errors.Is(l.err, ErrStandby) {
		if err := bus.SetLastHolder(l.dir, identity); err != nil {
			l.log.Warn("noting the Lease's holder in the data folder failed", "error", err)
		}
	}
	l.identity, l.err = identity, refusal
	l.health.Set(refusal)
}

func (l *leadership) check(ctx context.Context) error {
	// Another process may have taken over while none ran on this folder.
	select {
	case <-l.observed:
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", errLeaderUnknown, ctx.Err())
	case <-time.After(firstLeaseWait):
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}
