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
			if l.node(node) != nil {
				a.nodes[node] = true
				l.Replan(node, given.Source)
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

// holdUnapproved holds what is new on the Node for each source that needs an
// approval and has none. It returns the accounts in which something is wanted.
func (l *Ledger) holdUnapproved(subject source.Subject, findings *source.Findings) map[accountID]bool {
	if _, paused := subject.Node.Labels[plan.PausedLabel]; paused || len(findings.NeedApproval) == 0 {
		return nil
	}
	name, wanted := subject.Node.Name, map[accountID]bool{}
	for i, s := range findings.Sources {
		reason, needed := findings.NeedApproval[s.ID]
		if !needed || s.State != plan.Active {
			continue
		}
		recorded, _ := subject.Record.Source(s.ID)
		isNew := func(want plan.Want) bool {
			entry, found := recorded.Entry(want.Key)
			return want.Mode == plan.Enforce && (!found || entry.Leaving || entry.Value != want.Value)
		}
		if !slices.ContainsFunc(s.Wants, isNew) {
			continue
		}
		a := l.account(accountID{s.ID.Owner(), state.Restore})
		wanted[a.id] = true
		if l.grantExempt(a, name, false); a.grants[name] != nil {
			continue
		}
		if a.waiting[name] == nil {
			a.enqueue(name)
		}
		wants := slices.Clone(s.Wants)
		for j, want := range wants {
			if isNew(want) {
				wants[j].Mode, wants[j].Reason = plan.Held, reason+"; this goes ahead when it is sent again, or on: labelsync approve "+a.id.owner.String()
			}
		}
		findings.Sources[i].Wants = wants
	}
	return wanted
}

// grantExempt lets a Node past the budget if it is approved or exempt is set. The grant lasts until its write has landed.
func (l *Ledger) grantExempt(a *account, node string, exempt bool) {
	if approval := l.approvalFor(a.id, node); exempt || approval != "" {
		a.stopWaiting(node)
		a.grants[node], l.dirty = &grant{usable: true, exempt: true, approval: approval}, true
		l.wake()
	}
}

// spendApprovals spares those whose source is frozen or not synced, and so could not use them.
func (l *Ledger) spendApprovals(node string, findings *source.Findings) {
	for _, approval := range l.approvals {
		frozen := func(s plan.Source) bool { return s.ID.Owner() == approval.account.owner && s.State != plan.Active }
		notSynced := func(hold plan.GateHold) bool { return hold.Source == plan.SourceID{Kind: approval.account.owner.Kind} }
		if !slices.ContainsFunc(findings.Sources, frozen) && !slices.ContainsFunc(findings.GateHolds, notSynced) {
			delete(approval.nodes, node)
		}
	}
}
