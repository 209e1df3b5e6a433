package eval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/labelsync/labelsync/services/internal/source/rule/check"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// all fails if any term does, even while another is unknown. failing is the first that fails.
func (r *ruleEvaluation) all() (result check.Result, failing *spec.Term) {
	if err := r.Begin(&r.rule.Compiled); err != nil {
		r.report(err)
		r.fail(err)
	}
	var unknown error
	for i := range r.rule.Terms {
		term := &r.rule.Terms[i]
		if failing != nil && !timed(term) {
			continue
		}
		switch got := r.term(term, r.inForce); {
		case got.Err != nil:
			unknown = cmp.Or(unknown, got.Err)
		case !got.Holds && failing == nil:
			result, failing = got, term
		}
	}
	if failing != nil {
		return result, failing
	}
	// Another alternative of anyOf may hold, but a rule's entries need the objects all the same.
	if !r.rule.IsGate() {
		unknown = cmp.Or(unknown, r.ObjectErr())
	}
	return check.Result{Holds: unknown == nil, Err: unknown}, nil
}

// decidingCheck states for history what was so: that the failing term did not hold or, if that is nil, that all did.
func (r *ruleEvaluation) decidingCheck(failing *spec.Term) string {
	if failing != nil {
		return fmt.Sprintf("not (%.200s)", failing.Text)
	}
	if len(r.rule.Terms) == 0 {
		return ""
	}
	texts := make([]string, len(r.rule.Terms))
	for i := range r.rule.Terms {
		texts[i] = r.rule.Terms[i].Text
	}
	return fmt.Sprintf("%.200s", strings.Join(texts, ", and "))
}

// forgetObjects is for a rule that does not apply to the Node. If it needs an object,
// losing one could then change nothing, so the Node is spared a write that would list them.
func (r *ruleEvaluation) forgetObjects() {
	for _, term := range r.rule.Terms {
		if _, isObject := term.Check.(*check.Object); isObject && !term.Not {
			r.Memo.Objects = ""
		}
	}
}

func timed(term *spec.Term) bool {
	return term.For > 0 || slices.ContainsFunc(term.AnyOf, func(t spec.Term) bool { return t.For > 0 })
}

// term skips `for` if waived: damping delays a change, and must not cause one.
func (r *ruleEvaluation) term(term *spec.Term, waived bool) (result check.Result) {
	if term.Check == nil {
		result = r.anyOf(term.AnyOf, waived != term.Not)
	} else if result = term.Check.Evaluate(&r.Input); result.Err != nil {
		result.Err = at(term.Path, result.Err)
	}
	if result.Err != nil {
		return check.Result{Err: result.Err}
	}
	result.Holds = result.Holds != term.Not
	if term.For > 0 {
		result.Holds = r.heldLongEnough(term, result, waived)
	}
	return result
}

// anyOf evaluates every alternative, so that each one's timer runs. It waives `for`
// only for those seen for the first time: another may be why the rule is in force.
func (r *ruleEvaluation) anyOf(alternatives []spec.Term, waived bool) (result check.Result) {
	for i := range alternatives {
		term := &alternatives[i]
		got := r.term(term, waived && term.For > 0 && r.isNew(term))
		result.Holds, result.Err = result.Holds || got.Holds, cmp.Or(result.Err, got.Err)
		result.Detail = cmp.Or(result.Detail, got.Detail)
	}
	if result.Holds {
		result.Err = nil
	}
	return result
}
