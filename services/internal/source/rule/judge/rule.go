package judge

import (
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

func (h *hearing) hearRule() {
	h.inForce = slices.ContainsFunc(h.recorded.Entries, func(e plan.RecordedEntry) bool { return !e.Leaving })
	h.findJob()
	verdict := h.all()
	if verdict.err != nil {
		h.unknown(verdict.err)
		return
	}
	var s plan.Source
	switch until := h.clearsAt(verdict); {
	case verdict.holds:
		for _, entry := range h.rule.Entries {
			h.want(&s, entry)
		}
	case until.After(h.Now):
		s.Wants, s.Until = h.lingering(), until
		h.Findings.RecheckAt(h.rule.ID, until)
	default:
		h.outcome.Waiting = true
	}
	h.speak(s)
}

func (h *hearing) want(s *plan.Source, entry spec.Entry) {
	want := plan.Want{Entry: entry.Entry}
	if entry.From != nil {
		vars, err := h.varsFor(entry.From)
		if err == nil {
			want.Value, err = entry.From.Text(vars)
		}
		// The plan checks every other value, but passes over those of a dry run.
		if err == nil && h.rule.DryRun {
			err = plan.CheckEntry(h.rule.ID.Kind, want.Entry)
		}
		if err != nil {
			want.Mode, want.Reason = plan.Invalid, err.Error()
			h.fail(at(entry.Key.String(), err))
		}
		if gatesWaitFor(err) {
			want.Mode, s.Reason = plan.Unknown, err.Error()
			if entry.Key.Kind == plan.Label {
				h.holdGates(s.Reason)
			}
		}
	}
	s.Wants = append(s.Wants, want)
}

// clearsAt returns when clearAfter ends, or zero if it is not running.
func (h *hearing) clearsAt(verdict verdict) time.Time {
	if h.rule.ClearAfter == 0 || !h.inForce && !verdict.holds {
		return time.Time{}
	}
	key := clockKey{rule: h.rule.ID}
	stopped, seen := h.Clocks[key]
	switch {
	case verdict.holds:
		h.keepClock(key, clock{})
		return time.Time{}
	case !seen:
		// The check stopped holding while nobody looked. A condition says when.
		stopped.since = h.notAfterNow(verdict.changed)
	case stopped.since.IsZero():
		stopped.since = h.Now
	}
	h.keepClock(key, stopped)
	return stopped.since.Add(h.rule.ClearAfter)
}

// lingering keeps what the Node has, and adds nothing: a taint that a budget
// held back must not land on a Node that has recovered.
func (h *hearing) lingering() []plan.Want {
	var wants []plan.Want
	for _, entry := range h.rule.Entries {
		if recorded, found := h.recorded.Entry(entry.Key); found && !recorded.Leaving {
			wants = append(wants, plan.Want{Entry: recorded.Entry})
		}
	}
	return wants
}
