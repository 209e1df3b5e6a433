package budget

import (
	"maps"
	"slices"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

// approval has the Nodes that have not been planned with it yet.
type approval struct {
	owner plan.SourceID
	class state.Class
	nodes map[string]bool
}

// passes reports whether the approval is for that account. One past a later or wider hold passes the source's own budgets too.
func (a *approval) passes(id accountID) bool {
	return a.owner == id.owner && (a.class == id.class || (a.class == state.ByNodeBudget || a.class == state.SelfEviction) && id.class.Budgeted())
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
		a := &approval{owner: given.Source, class: given.Class, nodes: map[string]bool{}}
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
	for _, a := range l.accounts {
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
		if approval.passes(account) && approval.nodes[node] {
			return id
		}
	}
	return ""
}

// HoldUnapproved holds what is new on the Node for each source that needs an approval and has none. Admit must follow.
func (l *Ledger) HoldUnapproved(subject source.Subject, findings *source.Findings, facts NodeFacts) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ledger, name := l, subject.Node.Name
	if current := l.node(name); current == nil || current.UID != subject.Node.UID {
		return // Admit lets nothing be written
	}
	if subject.Peek {
		ledger = l.scratchFor(name)
	}
	wanted := ledger.holdUnapproved(subject, findings)
	for id, a := range ledger.accounts {
		if !wanted[id] && !id.class.Budgeted() {
			a.stopWaiting(name)
			findings.RecheckAt(id.owner, ledger.expireGrant(a, subject, facts))
		}
	}
	ledger.spendApprovals(name, findings, func(a *approval) bool { return a.class == state.Restore })
}

// holdUnapproved returns the accounts in which something is wanted.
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
		findings.Sources[i].Hold(reason+"; this goes ahead when it is sent again, or on: labelsync approve "+a.id.owner.String(), isNew)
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

// spendApprovals ends those that the Node has been planned with.
func (l *Ledger) spendApprovals(node string, findings *source.Findings, planned func(*approval) bool) {
	for _, approval := range l.approvals {
		if planned(approval) && Answered(findings, approval.owner) {
			delete(approval.nodes, node)
		}
	}
}

// Answered reports whether the findings say what the source wants. One that is frozen or not synced could not use an approval.
func Answered(findings *source.Findings, owner plan.SourceID) bool {
	frozen := func(s plan.Source) bool { return health.Owner(s.ID) == owner && s.State != plan.Active }
	notSynced := func(hold plan.GateHold) bool { return hold.Source == plan.SourceID{Kind: owner.Kind} }
	return !slices.ContainsFunc(findings.Sources, frozen) && !slices.ContainsFunc(findings.GateHolds, notSynced)
}
