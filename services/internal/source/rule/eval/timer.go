package eval

import (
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
	// transition is the condition's lastTransitionTime when the timer started.
	transition time.Time
}

func (e *Evaluation) keepTimer(key timerKey, t timer) {
	if e.running == nil {
		e.running = Timers{}
	}
	e.running[key] = t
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
	t := r.Timers[key]
	// A new transition time shows a break between two evaluations. Under `not` it
	// need not: False to Unknown is no break in "not True".
	if t.since.IsZero() || !term.Not && !t.transition.Equal(result.Since) {
		t = timer{since: r.notAfterNow(result.Since), transition: result.Since}
	}
	if earliest := r.Now.Add(-term.For); waived && r.isNew(term) && t.since.After(earliest) {
		t.since = earliest
	}
	r.keepTimer(key, t)
	due := t.since.Add(term.For)
	if waived || r.Undamped || !due.After(r.Now) {
		return true
	}
	r.Findings.RecheckAt(r.rule.ID, due)
	return false
}
