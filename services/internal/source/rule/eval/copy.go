package eval

import (
	"fmt"
	"slices"

	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// A key from a map has any length. Cut to this, it is still too long to be valid, and fits in a report.
const maxKeyRunes = 400

// copyLabels adds the wants of each copy. The first to give a key has it.
func (r *ruleEvaluation) copyLabels(s *plan.Source) {
	given := map[plan.Key]bool{}
	isFree := func(key plan.Key) bool { return !given[key] && !r.rule.Names(key) }
	for _, c := range r.rule.Copies {
		copied, err := r.runCopy(c)
		copied = slices.DeleteFunc(copied, func(label expr.Copied) bool { return !isFree(plan.LabelKey(label.Key)) })
		if total := len(given) + len(copied); len(copied) > 0 && total > spec.MaxCopiedLabels {
			copied, err = nil, fmt.Errorf("the rule would copy more than %d labels: narrow the prefix", spec.MaxCopiedLabels)
		}
		for _, label := range copied {
			key := plan.LabelKey(fmt.Sprintf("%.*s", maxKeyRunes, label.Key))
			given[key] = true
			r.wantComputed(s, plan.Entry{Key: key, Value: label.Text}, label.Err)
		}
		if err == nil {
			continue
		}
		r.copyFailed(s, at(c.Path, err))
		for _, recorded := range r.recorded.Entries {
			if c.Covers(recorded.Key) && !recorded.Leaving && isFree(recorded.Key) {
				given[recorded.Key] = true
				s.Wants = append(s.Wants, plan.Want{Entry: plan.Entry{Key: recorded.Key}, Mode: plan.Unknown, Reason: at(c.Path, err).Error()})
			}
		}
	}
}

func (r *ruleEvaluation) runCopy(c spec.Copy) ([]expr.Copied, error) {
	vars, err := r.Vars(c.From)
	if err != nil {
		return nil, err
	}
	return c.From.Copy(vars, c.Prefix, c.As)
}

// copyFailed does what the plan does for an invalid label, as there may be no key to name.
func (r *ruleEvaluation) copyFailed(s *plan.Source, cause error) {
	r.fail(cause)
	r.holdGates(cause.Error())
	if gatesWaitFor(cause) {
		s.Reason = cause.Error()
	} else if !r.rule.DryRun {
		r.Findings.Notes = append(r.Findings.Notes, plan.Note{Reason: plan.ReasonInvalid, Source: r.rule.ID, Message: cause.Error()})
	}
}
