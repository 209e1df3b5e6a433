package feed

import (
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

const (
	refusalLifetime = 15 * time.Minute
	// A sender repeats an event that got a 503, so that is soon over.
	unavailableLifetime = time.Minute
	// maxPerSender causes are kept. A further one replaces that sender's oldest.
	maxPerSender = 16
	// A cause that is repeated gets a new time only this often, as each change is written to the API server.
	restampAfter = time.Minute
)

// Refusals remembers why each sender's events have failed lately. Its zero value is ready to use.
type Refusals struct {
	mu       sync.Mutex
	bySender map[string]map[refusalKind]refusal
}

type refusalKind struct {
	eventRule string
	status    int
}

type refusal struct {
	cause                string
	first, stamped, last time.Time
}

// Add takes a sender that has proved its name. eventRule is empty unless one failed, and status is HTTP's.
func (r *Refusals) Add(sender, eventRule string, status int, cause string, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bySender == nil {
		r.bySender = map[string]map[refusalKind]refusal{}
	}
	if r.bySender[sender] == nil {
		r.bySender[sender] = map[refusalKind]refusal{}
	}
	own, kind := r.bySender[sender], refusalKind{eventRule, status}
	entry, known := own[kind]
	if !known {
		entry.first = now
		makeRoom(own)
	}
	if cause = health.Truncate(cause); cause != entry.cause || now.Sub(entry.stamped) > restampAfter {
		entry.cause, entry.stamped = cause, now
	}
	entry.last = now
	own[kind] = entry
}

func makeRoom(own map[refusalKind]refusal) {
	if len(own) < maxPerSender {
		return
	}
	var oldest *refusalKind
	for kind, entry := range own {
		if oldest == nil || entry.last.Before(own[*oldest].last) {
			oldest = &kind
		}
	}
	delete(own, *oldest)
}

// Items has the latest failure for each sender, EventRule and status.
func (r *Refusals) Items(now time.Time) (items []Item) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for sender, own := range r.bySender {
		maps.DeleteFunc(own, func(kind refusalKind, entry refusal) bool {
			age := now.Sub(entry.last)
			return age > refusalLifetime || kind.status == http.StatusServiceUnavailable && age > unavailableLifetime
		})
		if len(own) == 0 {
			delete(r.bySender, sender)
		}
		for kind, entry := range own {
			what := fmt.Sprintf("an event was turned down with %d", kind.status)
			if kind.eventRule != "" {
				what = "the EventRule " + kind.eventRule + " failed on an event"
			}
			items = append(items, Item{EventRule: kind.eventRule, Problem: health.Problem{
				Reason: health.ReasonEventsRefused, Source: plan.SourceID{Kind: plan.Sender, Name: sender}, Since: entry.first,
				Message: fmt.Sprintf("%s at %s: %s", what, entry.stamped.UTC().Format(time.RFC3339), entry.cause),
			}})
		}
	}
	return items
}
