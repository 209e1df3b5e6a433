package judge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/source/rule/evidence"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// verdict says that a check holds, that it fails, or with err that it is unknown.
type verdict struct {
	holds bool
	err   error
	// changed is when the Node says that this came about, or zero.
	changed time.Time
	// failing is the first check of a list that fails.
	failing *spec.Check
}

// all fails if any check does, even while another is unknown.
func (h *hearing) all() verdict {
	var failed verdict
	var unknown error
	for i := range h.rule.Checks {
		check := &h.rule.Checks[i]
		if failed.failing != nil && !timed(check) {
			continue
		}
		switch v := h.check(check, h.inForce); {
		case v.err != nil:
			unknown = cmp.Or(unknown, v.err)
		case !v.holds && failed.failing == nil:
			failed = verdict{changed: v.changed, failing: check}
		}
	}
	if failed.failing != nil {
		return failed
	}
	return verdict{holds: unknown == nil, err: unknown}
}

func timed(check *spec.Check) bool {
	alternatives, _ := check.Test.(spec.AnyOf)
	return check.For > 0 || slices.ContainsFunc(alternatives, func(c spec.Check) bool { return c.For > 0 })
}

// check waives `for` if excused: damping delays a change, and must not cause one.
func (h *hearing) check(check *spec.Check, excused bool) verdict {
	var v verdict
	if alternatives, isAnyOf := check.Test.(spec.AnyOf); isAnyOf {
		v = h.anyOf(alternatives, excused != check.Not)
	} else if v = h.test(check.Test); v.err != nil {
		v.err = at(check.Path, v.err)
	}
	if v.err != nil {
		return verdict{err: v.err}
	}
	v.holds = v.holds != check.Not
	if check.For > 0 {
		v.holds = h.served(check, v, excused)
	}
	return v
}

// anyOf runs every alternative, so that each one's clock does. It excuses only
// those seen for the first time: another may be why the rule is in force.
func (h *hearing) anyOf(alternatives spec.AnyOf, excused bool) verdict {
	var result verdict
	for i := range alternatives {
		check := &alternatives[i]
		v := h.check(check, excused && check.For > 0 && h.firstSight(check))
		result.holds, result.err = result.holds || v.holds, cmp.Or(result.err, v.err)
	}
	if result.holds {
		result.err = nil
	}
	return result
}

func (h *hearing) test(test spec.Test) verdict {
	switch test := test.(type) {
	case spec.Condition:
		return h.condition(test)
	case spec.PodReady:
		pods, err := h.Evidence.ReadyPods(spec.Query(test), h.Node.Name)
		return verdict{holds: slices.ContainsFunc(pods, h.runsHere), err: err}
	case spec.JobSucceeded:
		return verdict{holds: h.memo.Job != nil, err: h.jobErr}
	case spec.CSIDriver:
		found, err := h.Evidence.CSINode(h.Node.Name)
		return verdict{holds: found != nil && h.owns(found) && slices.Contains(found.Drivers, string(test)), err: err}
	case spec.Expression:
		vars, err := h.varsFor(test.Program)
		if err != nil {
			return verdict{err: err}
		}
		holds, err := test.Bool(vars)
		return verdict{holds: holds, err: err}
	}
	return verdict{err: fmt.Errorf("no way to test a %T", test)}
}

func (h *hearing) condition(test spec.Condition) verdict {
	for i := range h.Node.Status.Conditions {
		if reported := &h.Node.Status.Conditions[i]; string(reported.Type) == test.Type {
			return verdict{holds: cmp.Or(reported.Status, corev1.ConditionUnknown) == test.Status, changed: reported.LastTransitionTime.Time}
		}
	}
	return verdict{holds: test.Status == corev1.ConditionUnknown}
}

// owns rules out the CSINode of an earlier machine of this name, however often this one has registered since.
func (h *hearing) owns(csiNode *evidence.CSINode) bool {
	return csiNode.Owner == "" || csiNode.Owner == h.Node.UID || h.Reregistered && !csiNode.CreationTimestamp.Time.Before(h.NamedSince)
}

// runsHere rules out a Pod whose status was written by an earlier machine of this name.
func (h *hearing) runsHere(pod *evidence.Pod) bool {
	created, registered := pod.CreationTimestamp.Time, h.Node.CreationTimestamp.Time
	if !created.Before(registered) || pod.ReadySince.After(registered) {
		return true
	}
	// Only this watcher saw the machine register again, so the record must tell the next.
	if h.memo.NamedSince == nil && !created.Before(h.NamedSince) {
		h.memo.NamedSince = new(h.NamedSince.UTC())
	}
	return h.memo.NamedSince != nil && !created.Before(*h.memo.NamedSince)
}
