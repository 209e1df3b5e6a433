package lease

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/ops/health"
)

// observedLock notes when the Lease was last renewed, and why it could not be.
type observedLock struct {
	resourcelock.Interface
	health  *health.Check
	observe func(holder, self string, err error)

	mu sync.Mutex
	// renewedAt is when the last successful renewal began.
	renewedAt time.Time
	// endTerm is nil once the term has lapsed.
	endTerm  func()
	lastRead []byte
	// holder is that of the version of the Lease which the next Update replaces.
	holder string
	// writeFailed keeps a successful read from hiding that the Lease cannot be taken.
	writeFailed bool
}

func (l *observedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.holder = record.HolderIdentity
		l.observe(l.holder, l.Identity(), nil)
	}
	switch {
	case err == nil && (!l.writeFailed || !bytes.Equal(raw, l.lastRead)):
		l.lastRead, l.writeFailed = raw, false
		l.health.Set(nil)
	case err != nil && !apierrors.IsNotFound(err):
		l.fail(err)
	}
	return record, raw, err
}

func (l *observedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

// Update ignores the release of another watcher's Lease. client-go asks for one when a
// deposed leader resigns before it has noticed, and two watchers would then lead at once.
func (l *observedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	l.mu.Lock()
	deposed, due := l.holder != l.Identity(), l.renewedAt.Add(renewEvery)
	l.mu.Unlock()
	switch release := record.HolderIdentity == ""; {
	case release && deposed:
		return nil
	case !release:
		select {
		case <-time.After(time.Until(due)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return l.write(ctx, record, l.Interface.Update)
}

func (l *observedLock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	began := time.Now()
	err := send(ctx, record)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err == nil:
		// After a gap, another watcher may have led in between, and the caches are older than its writes.
		l.leadingLocked()
		l.renewedAt, l.writeFailed, l.holder = began, false, record.HolderIdentity
		if record.HolderIdentity != l.Identity() {
			l.renewedAt = time.Time{}
		}
		l.observe(l.holder, l.Identity(), nil)
		l.health.Set(nil)
	case !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err):
		l.writeFailed = true
		l.fail(err)
	}
	return err
}

func (l *observedLock) fail(err error) {
	if !errors.Is(err, context.Canceled) {
		l.observe("", l.Identity(), err)
		l.health.Set(kube.WithoutURL(err))
	}
}

func (l *observedLock) beginTerm(end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endTerm = end
}

func (l *observedLock) leadingLocked() bool {
	// The monotonic clock stands still while a machine sleeps, so the wall clock counts too.
	age := max(time.Since(l.renewedAt), time.Now().Round(0).Sub(l.renewedAt))
	if l.endTerm != nil && age >= renewDeadline {
		l.endTerm()
		l.endTerm = nil
	}
	return l.endTerm != nil
}
