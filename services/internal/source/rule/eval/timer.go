package eval

import (
	"cmp"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/check"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// Timers time `for` and `clearAfter` on one Node. They are nil where no rule has either.
type Timers map[timerKey]timer

// timerKey names a term by what it says, so that other edits to the rule do
// not restart its timer. With no term it stands for clearAfter.
type timerKey struct {
	rule plan.SourceID
	term string
}

type timer struct {
	// since is zero while the timer is not running.
	since time.Time
	// term is the one whose result the timer last went by, and seen that result's Seen.
	term string
	seen time.Time
}

func (e *Evaluation) keepTimer(key timerKey, t timer) {
	if e.running == nil {
		e.running = Timers{}
	}
	e.running[key] = t
}

// runTimer keeps a timer running for as long as the term has had this result.
// It goes by the Node's timestamp only if the watcher did not see that begin.
func (e *Evaluation) runTimer(key timerKey, term string, result check.Result) timer {
	t, evaluated := e.Timers[key]
	switch {
	case !evaluated:
		t.since = e.notAfterNow(cmp.Or(result.Seen, result.Since))
	case t.since.IsZero():
		t.since = e.Now
	case t.term == term && result.Seen.After(t.seen):
		t.since = e.notAfterNow(result.Seen) // there was a break between two evaluations
	}
	t.term, t.seen = term, result.Seen
	e.keepTimer(key, t)
	return t
}

// notAfterNow stands in for a time that is missing, or that a wrong clock put in the future.
func (e *Evaluation) notAfterNow(reported time.Time) time.Time {
	if reported.IsZero() || reported.After(e.Now) {
		return e.Now
	}
	return reported
}

func (r *ruleEvaluation) keyOf(term *spec.Term) timerKey { return timerKey{r.rule.ID, term.Text} }

func (r *ruleEvaluation) isNew(term *spec.Term) bool {
	_, seen := r.Timers[r.keyOf(term)]
	return !seen
}

// heldLongEnough reports whether the term has held for long enough.
func (r *ruleEvaluation) heldLongEnough(term *spec.Term, result check.Result, waived bool) bool {
	key := r.keyOf(term)
	if !result.Holds {
		r.keepTimer(key, timer{})
		return false
	}
	t := r.runTimer(key, term.Text, result)
	if earliest := r.Now.Add(-term.For); waived && r.isNew(term) && t.since.After(earliest) {
		t.since = earliest
		r.keepTimer(key, t)
	}
	due := t.since.Add(term.For)
	if waived || r.Undamped || !due.After(r.Now) {
		return true
	}
	r.Findings.RecheckAt(r.rule.ID, due)
	return false
}
