package nodebudget

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner/budget"
	"github.com/labelsync/labelsync/services/internal/planner/nodebudget/spec"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

// approval has the Nodes on which its source still waits, or has not been planned yet.
type approval struct {
	group plan.SourceID
	paced bool
	// changes are those that a paced one was given for. It lasts long, and the source may come to want worse.
	changes spec.Changes
	nodes   sets.Set[string]
}

// SetApprovals takes all the approvals in force for this cluster. Each but one for a restored store passes the NodeBudgets.
func (l *Ledger) SetApprovals(approvals []state.Approval) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.approvals, func(id string, _ *approval) bool {
		return !slices.ContainsFunc(approvals, func(a state.Approval) bool { return a.ID == id })
	})
	for _, given := range approvals {
		if l.approvals[given.ID] != nil || given.Class == state.Restore {
			continue
		}
		a := &approval{group: given.Source, paced: given.Class == state.Paced, changes: spec.ChangesOf(given.Changes), nodes: sets.New[string]()}
		l.approvals[given.ID] = a
		for _, name := range given.Nodes {
			if l.node(name) != nil {
				a.nodes.Insert(name)
				l.Replan(name, given.Source, source.Urgent)
			}
		}
	}
}

// Left returns the Nodes that still need the approval. It is not known until SetApprovals has had it.
func (l *Ledger) Left(given state.Approval) (nodes sets.Set[string], known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refresh(); len(l.accounts) == 0 || given.Class == state.Restore {
		return nil, true
	}
	if a := l.approvals[given.ID]; a != nil {
		return a.nodes.Clone(), true
	}
	return nil, false
}

func (l *Ledger) approvalFor(r *request) (approved, paced bool) {
	for _, a := range l.approvals {
		if a.group == r.group() && a.nodes.Has(r.node.Name) {
			approved, paced = approved || !a.paced, paced || a.paced && r.changes&^a.changes == 0
		}
	}
	return approved, paced
}

// spendApprovals ends those that the Node's plan has no use for.
func (l *Ledger) spendApprovals(name string, findings *source.Findings) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := l.node(name)
	for _, a := range l.approvals {
		asks := n != nil && slices.ContainsFunc(n.requests, func(r *request) bool { return !r.withdrawn && r.group() == a.group })
		if !asks && budget.Answered(findings, a.group) {
			a.nodes.Delete(name)
		}
	}
}
