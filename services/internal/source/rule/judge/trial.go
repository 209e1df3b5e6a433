// Package judge decides what rules and gates want on one Node at one time. It has no client and no clock.
package judge

import (
	"errors"
	"fmt"
	"slices"

	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/source/rule/evidence"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

const suspended = "it is suspended"

// Evidence is what checks read besides the Node. An error makes a check unknown.
type Evidence interface {
	ReadyPods(query spec.Query, node string) ([]*evidence.Pod, error)
	SucceededJobs(query spec.Query, node string) ([]*evidence.Job, error)
	CSINode(node string) (*evidence.CSINode, error)
}

// Trial judges one Node against the rules that select it, and adds to Findings.
type Trial struct {
	source.Subject
	Findings *source.Findings
	Evidence Evidence
	// Clocks are those that the Node's last trial ended with.
	Clocks Clocks
	// Undamped takes every `for` as served, to show what a rule will do once it has waited.
	Undamped bool

	running Clocks
	// variables holds `node` and `machine`, each from when an expression first reads it.
	variables expr.Vars
}

// Outcome is how a rule stands on a Node that it selects.
type Outcome struct {
	// Waiting means that a NodeRule's checks do not hold.
	Waiting bool
	// Failure says why a check or a value could not be worked out.
	Failure string
}

// Judge hears a rule that selects the Node. A doubt says why it is unknown whether the rule still stands.
func (t *Trial) Judge(rule *spec.Rule, doubt error) Outcome {
	h := &hearing{Trial: t, rule: rule}
	h.recorded, h.isRecorded = t.Record.Source(rule.ID)
	var err error
	switch h.memo, err = readMemo(h.recorded); {
	case doubt != nil:
		// The Node's labels would be missing from the write that lifts its gates.
		h.freeze(doubt.Error(), rule.Runs())
		h.report(doubt)
	case len(rule.Errors) > 0:
		h.freeze(rule.Broken().Error(), false)
		if h.isRecorded {
			h.report(rule.Broken())
		}
	case rule.Suspend:
		h.freeze(suspended, false)
	case err != nil:
		h.unknown(err)
	case rule.IsGate():
		h.hearGate()
	default:
		h.hearRule()
	}
	return h.outcome
}

// Release lets go of a recorded source that no longer selects the Node.
func (t *Trial) Release(rule *spec.Rule) {
	released := plan.Source{ID: rule.ID, State: plan.Active, DryRun: rule.DryRun}
	if rule.Suspend {
		released.Freeze(suspended)
	}
	t.Findings.Sources = append(t.Findings.Sources, released)
}

// Deleted lets go of a recorded source that is gone. keep is its last
// deletionPolicy, or nil if only the record knows.
func (t *Trial) Deleted(recorded plan.RecordedSource, keep *bool) {
	memo, err := readMemo(recorded)
	if keep == nil && err != nil {
		t.Unknown(recorded.SourceID, err)
		return
	}
	gone := plan.Source{ID: recorded.SourceID, State: plan.Active}
	if keep == nil && memo.Keep || keep != nil && *keep {
		for _, entry := range recorded.Entries {
			// A rule keeps what it wanted to the end, not what it was about to remove.
			if !entry.Leaving {
				gone.Wants = append(gone.Wants, plan.Want{Entry: entry.Entry, Mode: plan.Leave})
			}
		}
	}
	t.Findings.Sources = append(t.Findings.Sources, gone)
}

// Unknown freezes a recorded source whose object cannot be read.
func (t *Trial) Unknown(id plan.SourceID, cause error) {
	t.Findings.Sources = append(t.Findings.Sources, plan.Source{ID: id, Reason: cause.Error()})
	t.report(id, cause)
}

func (t *Trial) report(id plan.SourceID, cause error) {
	if kube.IsNotSynced(cause) {
		t.Findings.Provisional = true
	} else {
		t.Findings.Notes = append(t.Findings.Notes, plan.Note{Reason: plan.ReasonSourceUnknown, Source: id, Message: cause.Error(), Shared: true})
	}
}

// Close ends the trial, and returns the clocks for the next.
func (t *Trial) Close() Clocks {
	for i := range t.Findings.Sources {
		if gate := &t.Findings.Sources[i]; gate.ID.Kind == plan.NodeGate && gate.State == plan.Active {
			t.leaveToGates(gate)
		}
	}
	return t.running
}

// leaveToGates disowns a taint that retaint no longer wants, if any gate names
// it. A plain removal would not wait for the other gates, or for the Node's labels.
func (t *Trial) leaveToGates(retainter *plan.Source) {
	recorded, _ := t.Record.Source(retainter.ID)
	for _, entry := range recorded.Entries {
		wanted := slices.ContainsFunc(retainter.Wants, func(w plan.Want) bool { return w.Key == entry.Key })
		gated := slices.ContainsFunc(t.Findings.Gates, func(g plan.Gate) bool { return !g.DryRun && g.Taint.Covers(entry.Key) })
		if gated && !wanted {
			retainter.Wants = append(retainter.Wants, plan.Want{Entry: entry.Entry, Mode: plan.Leave})
		}
	}
}

// hearing is the part of a trial that concerns one rule.
type hearing struct {
	*Trial
	rule       *spec.Rule
	recorded   plan.RecordedSource
	isRecorded bool
	memo       memo
	// jobErr is why it is unknown whether a Job has succeeded.
	jobErr error
	// inForce means that the Node shows that the checks have held: it has the rule's entries, or retaint has let it go.
	inForce bool
	outcome Outcome
}

func (h *hearing) freeze(reason string, holdsGates bool) {
	if h.rule.IsGate() {
		h.addGate(false, reason)
	}
	if h.isRecorded || !h.rule.IsGate() {
		h.Findings.Sources = append(h.Findings.Sources, plan.Source{ID: h.rule.ID, Reason: reason, DryRun: h.rule.DryRun})
	}
	if holdsGates {
		h.holdGates(reason)
	}
}

// holdGates does nothing for a gate, which has no labels to wait for, or in a dry run.
func (h *hearing) holdGates(reason string) {
	if !h.rule.IsGate() && !h.rule.DryRun {
		h.Findings.HoldGates(h.rule.ID, reason)
	}
}

func (h *hearing) report(cause error) { h.Trial.report(h.rule.ID, cause) }

func (h *hearing) fail(cause error) {
	if h.outcome.Failure == "" && !kube.IsNotSynced(cause) {
		h.outcome.Failure = cause.Error()
	}
}

func (h *hearing) unknown(cause error) {
	h.freeze(cause.Error(), gatesWaitFor(cause))
	h.report(cause)
	h.fail(cause)
}

// gatesWaitFor is false for the faults that make a rule broken, which may last.
func gatesWaitFor(cause error) bool {
	return kube.IsNotSynced(cause) || errors.Is(cause, errMachineUnknown)
}

// speak adds the rule as a source, unless it has nothing to say or to take back.
func (h *hearing) speak(s plan.Source) {
	s.ID, s.State, s.Remember = h.rule.ID, plan.Active, h.memo.outlivesEntries()
	if len(s.Wants) == 0 && !s.Remember && !h.isRecorded {
		return
	}
	h.memo.Keep = h.rule.Keep
	s.Priority, s.Adopt, s.DryRun, s.Memo = h.rule.Priority, h.rule.Adopt, h.rule.DryRun, h.memo.encode()
	h.Findings.Sources = append(h.Findings.Sources, s)
	if slices.ContainsFunc(s.Wants, func(w plan.Want) bool { return w.Key.Kind == plan.Taint || w.Key.Kind == plan.Cordon }) {
		h.Findings.SetBudget(s.ID, h.rule.Budget)
	}
}

func at(path string, cause error) error { return fmt.Errorf("%s: %w", path, cause) }
