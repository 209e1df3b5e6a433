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
	r.inForce = slices.ContainsFunc(r.recorded.Entries, func(e plan.RecordedEntry) bool { return !e.Leaving })
	result, failing := r.all()
	if result.Err != nil {
		r.unknown(result.Err)
		return
	}
	var s plan.Source
	switch until := r.clearsAt(result, failing); {
	case result.Holds:
		for _, entry := range r.rule.Entries {
			r.want(&s, entry)
		}
		r.copyLabels(&s)
	case until.After(r.Now):
		s.Wants, s.Until = r.retained(), until
		r.Findings.RecheckAt(r.rule.ID, until)
	default:
		r.result.Waiting = true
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
func (r *ruleEvaluation) clearsAt(result check.Result, failing *spec.Term) time.Time {
	if r.rule.ClearAfter == 0 || !r.inForce && !result.Holds {
		return time.Time{}
	}
	key := timerKey{rule: r.rule.ID}
	if result.Holds {
		r.keepTimer(key, timer{})
		return time.Time{}
	}
	return r.runTimer(key, failing, result).since.Add(r.rule.ClearAfter)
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
