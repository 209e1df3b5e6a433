package judge

import (
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// Clocks time `for` and `clearAfter` on one Node. They are nil where no rule has either.
type Clocks map[clockKey]clock

// clockKey names a check by what it says, so that other edits to the rule do
// not restart its clock. With no check it stands for clearAfter.
type clockKey struct {
	rule  plan.SourceID
	check string
}

type clock struct {
	// since is zero while the clock is not running.
	since time.Time
	// changed is the condition's lastTransitionTime when the clock started.
	changed time.Time
}

func (t *Trial) keepClock(key clockKey, c clock) {
	if t.running == nil {
		t.running = Clocks{}
	}
	t.running[key] = c
}

// notAfterNow stands in for a time that is missing, or that a wrong clock put in the future.
func (t *Trial) notAfterNow(reported time.Time) time.Time {
	if reported.IsZero() || reported.After(t.Now) {
		return t.Now
	}
	return reported
}

func (h *hearing) keyOf(check *spec.Check) clockKey { return clockKey{h.rule.ID, check.Text} }

func (h *hearing) firstSight(check *spec.Check) bool {
	_, seen := h.Clocks[h.keyOf(check)]
	return !seen
}

// served reports whether the check has held for long enough.
func (h *hearing) served(check *spec.Check, v verdict, excused bool) bool {
	key := h.keyOf(check)
	if !v.holds {
		h.keepClock(key, clock{})
		return false
	}
	c := h.Clocks[key]
	// A new transition time shows a break between two trials. Under `not` it
	// need not: False to Unknown is no break in "not True".
	if c.since.IsZero() || !check.Not && !c.changed.Equal(v.changed) {
		c = clock{since: h.notAfterNow(v.changed), changed: v.changed}
	}
	if earliest := h.Now.Add(-check.For); excused && h.firstSight(check) && c.since.After(earliest) {
		c.since = earliest
	}
	h.keepClock(key, c)
	due := c.since.Add(check.For)
	if excused || h.Undamped || !due.After(h.Now) {
		return true
	}
	h.Findings.RecheckAt(h.rule.ID, due)
	return false
}
