package report

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// A source that fences thousands of Nodes at once gets Events for the first. The audit stream has them all.
const (
	fenceEventBurst      = 100
	fenceEventsPerSecond = 1
)

// fenceLimits has a limiter for each source that has lately fenced a Node. The zero value is ready.
type fenceLimits struct {
	mu      sync.Mutex
	byOwner map[plan.SourceID]*rate.Limiter
}

func (l *fenceLimits) allow(owner plan.SourceID, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byOwner == nil {
		l.byOwner = map[plan.SourceID]*rate.Limiter{}
	}
	if l.byOwner[owner] == nil {
		maps.DeleteFunc(l.byOwner, func(_ plan.SourceID, idle *rate.Limiter) bool { return idle.TokensAt(now) >= fenceEventBurst })
		l.byOwner[owner] = rate.NewLimiter(fenceEventsPerSecond, fenceEventBurst)
	}
	return l.byOwner[owner].AllowN(now, 1)
}

// Fenced makes an Event for a fence that has been written, unless its source has had too many. It does not block.
func (r *Reporter) Fenced(node string, uid types.UID, note plan.Note) {
	if now := time.Now(); r.fenceLimits.allow(health.Owner(note.Source), now) {
		r.queue.push(pendingEvent{node: node, uid: uid, note: note, since: now, at: now})
	}
}
