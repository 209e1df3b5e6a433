package report

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// An API server keeps an Event for an hour. A round begins every repeatEvery and
// takes at most 17 minutes, so an active note is never without an Event.
const (
	repeatEvery      = 30 * time.Minute
	repeatsPerSecond = 10
	repeatsPerRound  = 10_000
)

// ActiveNote is a note that has been reported on a Node.
type ActiveNote struct {
	Node  string
	UID   types.UID
	Note  plan.Note
	Since time.Time
	// StillActive reports whether the Node still has the note.
	StillActive func() bool
}

func (n ActiveNote) problem() health.Problem { return health.OfNote(n.Note, n.Since) }

// RepeatIfDue calls list when it is time to create the Events of active notes again. It is for one goroutine, and does not block.
func (r *Reporter) RepeatIfDue(list func() []ActiveNote) {
	now := time.Now()
	if now.Sub(r.repeatedAt) < repeatEvery {
		return
	}
	r.repeatedAt = now
	for i, note := range chooseRepeats(list(), now) {
		r.repeats.AddAfter(&note, time.Duration(i+1)*time.Second/repeatsPerSecond)
	}
}

// chooseRepeats leaves out what is routine, and keeps one note for each Node, owner and reason.
func chooseRepeats(all []ActiveNote, now time.Time) []ActiveNote {
	type cause struct {
		node   string
		owner  plan.SourceID
		reason plan.Reason
	}
	seen := map[cause]bool{}
	all = slices.DeleteFunc(all, func(n ActiveNote) bool {
		key := cause{n.Node, health.Owner(n.Note.Source), n.Note.Reason}
		drop := seen[key] || n.problem().Severity(now) == health.Info
		seen[key] = true
		return drop
	})
	health.Sort(all, now, ActiveNote.problem)
	return all[:min(len(all), repeatsPerRound)]
}

func (r *Reporter) runRepeats() {
	for {
		n, shutdown := r.repeats.Get()
		if shutdown {
			return
		}
		if n.StillActive() {
			r.queue.push(pendingEvent{node: n.Node, uid: n.UID, note: n.Note, since: n.Since, at: time.Now()})
		}
		r.repeats.Done(n)
	}
}
