package budget

import (
	"maps"
	"slices"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

// approval has the Nodes that have not been planned with it yet.
type approval struct {
	account accountID
	nodes   map[string]bool
}

// SetApprovals takes all the approvals in force for this cluster. Each counts once for each of its Nodes.
func (l *Ledger) SetApprovals(approvals []state.Approval) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.approvals, func(id string, _ *approval) bool {
		return !slices.ContainsFunc(approvals, func(a state.Approval) bool { return a.ID == id })
	})
	for _, given := range approvals {
		if l.approvals[given.ID] != nil {
			continue
		}
		a := &approval{account: accountID{given.Source, given.Class}, nodes: map[string]bool{}}
		l.approvals[given.ID] = a
		for _, node := range given.Nodes {
			if l.nodes[node] != nil {
				a.nodes[node] = true
				l.Replan(node)
			}
		}
	}
}

// Spent reports whether each Node of the approval has been written, or no longer needs it.
func (l *Ledger) Spent(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	approval := l.approvals[id]
	if approval == nil || len(approval.nodes) > 0 {
		return false
	}
	if a := l.accounts[approval.account]; a != nil {
		for _, g := range a.grants {
			if g.approval == id {
				return false
			}
		}
	}
	return true
}

func (l *Ledger) approvalFor(account accountID, node string) (id string) {
	for id, approval := range l.approvals {
		if approval.account == account && approval.nodes[node] {
			return id
		}
	}
	return ""
}

// useUpApprovals spares those whose source is frozen or unread, and so could not use them.
func (l *Ledger) useUpApprovals(node string, findings *source.Findings) {
	for _, approval := range l.approvals {
		frozen := func(s plan.Source) bool { return s.ID.Owner() == approval.account.owner && s.State != plan.Active }
		unread := func(hold plan.GateHold) bool { return hold.Source == plan.SourceID{Kind: approval.account.owner.Kind} }
		if !slices.ContainsFunc(findings.Sources, frozen) && !slices.ContainsFunc(findings.GateHolds, unread) {
			delete(approval.nodes, node)
		}
	}
}
