package report

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// An API server keeps an Event for an hour. A round begins every repeatEvery and
// takes at most 17 minutes, so a cause that stands is never without an Event.
const (
	repeatEvery      = 30 * time.Minute
	repeatsPerSecond = 10
	repeatsPerRound  = 10_000
)

// Standing is a note that has been reported on a Node.
type Standing struct {
	Node  string
	UID   types.UID
	Note  plan.Note
	Since time.Time
	// Stands reports whether the Node still has the note.
	Stands func() bool
}

func (s Standing) problem() health.Problem { return health.OfNote(s.Note, s.Since) }

// RepeatIfDue calls list when it is time to create the Events of standing causes again. It does not block.
func (r *Reporter) RepeatIfDue(list func() []Standing) {
	now := time.Now()
	r.mu.Lock()
	due := now.Sub(r.repeatedAt) >= repeatEvery
	if due {
		r.repeatedAt = now
	}
	r.mu.Unlock()
	if !due {
		return
	}
	select {
	case r.repeats <- chooseRepeats(list(), now):
	default:
	}
}

// chooseRepeats leaves out what is routine, and keeps one note for each Node, owner and reason.
func chooseRepeats(all []Standing, now time.Time) []Standing {
	type cause struct {
		node   string
		owner  plan.SourceID
		reason plan.Reason
	}
	seen := map[cause]bool{}
	all = slices.DeleteFunc(all, func(s Standing) bool {
		key := cause{s.Node, health.Owner(s.Note.Source), s.Note.Reason}
		drop := seen[key] || s.problem().Severity(now) == health.Info
		seen[key] = true
		return drop
	})
	health.Sort(all, now, Standing.problem)
	return all[:min(len(all), repeatsPerRound)]
}

func (r *Reporter) repeat(ctx context.Context) {
	var round []Standing
	for {
		var turn <-chan time.Time
		if len(round) > 0 {
			turn = time.After(time.Second / repeatsPerSecond)
		}
		select {
		case <-ctx.Done():
			return
		case round = <-r.repeats:
		case now := <-turn:
			if s := round[0]; s.Stands() {
				r.queue.push(pendingEvent{node: s.Node, uid: s.UID, note: s.Note, since: s.Since, at: now})
			}
			round = round[1:]
		}
	}
}
