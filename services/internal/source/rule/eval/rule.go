package eval

import (
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/check"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

func (r *ruleEvaluation) evaluateRule() {
	r.inForce = r.recordedSeat != nil || slices.ContainsFunc(r.recorded.Entries, func(e plan.RecordedEntry) bool { return !e.Leaving })
	result, failing := r.all()
	picked, decided := r.askForSeat(result)
	switch {
	case result.Err != nil:
		r.unknown(result.Err)
		return
	case result.Holds && !decided:
		r.awaitSeat()
		return
	}
	var s plan.Source
	switch until := r.clearsAt(result, failing, picked); {
	case result.Holds && picked:
		for _, entry := range r.rule.Entries {
			r.want(&s, entry)
		}
		r.copyLabels(&s)
		s.Cause.Check = r.decidingCheck(nil)
	case until.After(r.Now):
		s.Wants, s.Until = r.retained(), until
		r.Findings.RecheckAt(r.rule.ID, until)
	default:
		if r.result.Waiting = !result.Holds; r.result.Waiting && r.isRecorded {
			s.Cause.Check = r.decidingCheck(failing)
		}
		r.forgetObjects()
	}
	r.addSource(s)
}

func (r *ruleEvaluation) want(s *plan.Source, entry spec.Entry) {
	if entry.From == nil {
		s.Wants = append(s.Wants, plan.Want{Entry: entry.Entry})
		return
	}
	var computed expr.Computed
	vars, err := r.Vars(entry.From)
	if err == nil {
		computed, err = entry.From.OptionalText(vars)
	}
	if computed.Warning != "" {
		r.Findings.Notes = append(r.Findings.Notes, plan.Note{Reason: plan.ReasonEmptyValue, Source: r.rule.ID, Key: entry.Key, Message: computed.Warning, Shared: true})
	}
	if !computed.Omitted {
		r.wantComputed(s, plan.Entry{Key: entry.Key, Value: computed.Text}, err)
	}
}

// wantComputed takes an entry with the error, if any, of the expression that gave it.
func (r *ruleEvaluation) wantComputed(s *plan.Source, entry plan.Entry, err error) {
	want := plan.Want{Entry: entry}
	// The plan checks every other value, but passes over those of a dry run.
	if err == nil && r.rule.DryRun {
		err = plan.ValidateEntry(r.rule.ID.Kind, entry)
	}
	if err != nil {
		want.Mode, want.Reason = plan.Invalid, err.Error()
		r.fail(at(entry.Key.String(), err))
	}
	if gatesWaitFor(err) {
		want.Mode, s.Reason = plan.Unknown, err.Error()
		if entry.Key.Kind == plan.Label {
			r.holdGates(s.Reason)
		}
	}
	s.Wants = append(s.Wants, want)
}

// clearsAt returns when clearAfter ends, or zero if it is not running.
func (r *ruleEvaluation) clearsAt(result check.Result, failing *spec.Term, picked bool) time.Time {
	key := timerKey{rule: r.rule.ID}
	switch {
	case r.rule.ClearAfter == 0:
		return time.Time{}
	case result.Holds && picked:
		r.keepTimer(key, timer{})
		return time.Time{}
	case !r.inForce:
		return time.Time{}
	case !result.Holds:
		return r.runTimer(key, failing.Text, result).since.Add(r.rule.ClearAfter)
	case r.recordedSeat != nil && r.Timers[key].since.IsZero():
		return time.Time{} // it lost its seat with no check failing, as to a lower count
	default:
		return r.runTimer(key, "", result).since.Add(r.rule.ClearAfter)
	}
}

// retained keeps what the Node has, and adds nothing: a taint that a budget
// held back must not land on a Node that has recovered.
func (r *ruleEvaluation) retained() []plan.Want {
	var wants []plan.Want
	for _, recorded := range r.recorded.Entries {
		if !recorded.Leaving && r.rule.Covers(recorded.Key) {
			wants = append(wants, plan.Want{Entry: recorded.Entry})
		}
	}
	return wants
}
