package budget

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

// WriteLifetime is longer than a running worker may spend on one event.
const WriteLifetime = 30 * time.Second

const cloudUninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// NodeFacts are what the watcher knows about a Node beyond the object.
type NodeFacts struct {
	// Joining marks the first plan of a Node that this watcher saw appear.
	Joining bool
	// Superseded means that the work queue may still hold an event that is no longer wanted.
	Superseded bool
}

// Admit turns the wants that are past their budget into Held ones.
//
// undecided means that the answer is a moment away, and Replan will be called.
// Nothing may be written meanwhile, so that the Node's changes still land together.
func (l *Ledger) Admit(subject source.Subject, findings *source.Findings, facts NodeFacts) (undecided bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if subject.Peek {
		return l.scratchFor(subject.Node.Name).admitNode(subject, findings, facts)
	}
	return l.admitNode(subject, findings, facts)
}

// scratchFor returns a Ledger that has admitted nothing yet, to answer for one Node
// while l is locked. It shares the holders, which admitting only reads.
func (l *Ledger) scratchFor(node string) *Ledger {
	scratch := New(Options{States: l.States, Clock: l.Clock, Stale: l.Stale, Replan: func(string, plan.SourceID) {}})
	for id, a := range l.accounts {
		scratch.account(id).holders = a.holders
	}
	for id, a := range l.approvals {
		scratch.approvals[id] = &approval{owner: a.owner, class: a.class, nodes: map[string]bool{node: a.nodes[node]}}
	}
	return scratch
}

func (l *Ledger) admitNode(subject source.Subject, findings *source.Findings, facts NodeFacts) (undecided bool) {
	node := subject.Node
	if current := l.node(node.Name); current == nil || current.UID != node.UID {
		return true // the Node's deletion or successor is about to be planned
	}
	exempt := facts.Joining || Uninitialized(node)
	wanted := wantedAccounts(node, findings.Sources)
	held := map[accountID]string{}
	for id := range wanted {
		a := l.account(id)
		l.updateLimit(a, Of(findings, id.owner))
		if g := a.grants[node.Name]; g != nil && g.revoked {
			findings.RecheckAt(id.owner, l.expireGrant(a, subject, facts))
		}
		reason, decided := l.admit(a, subject, exempt)
		if undecided = undecided || !decided; reason != "" {
			held[id] = reason
		}
	}
	for id, a := range l.accounts {
		if !wanted[id] && id.class.Budgeted() {
			a.stopWaiting(node.Name)
			findings.RecheckAt(id.owner, l.expireGrant(a, subject, facts))
		}
		l.grantFreeRoom(a)
	}
	l.spendApprovals(node.Name, findings, func(a *approval) bool { return a.class != state.Restore })
	hold(findings.Sources, held)
	return undecided
}

// Uninitialized Nodes run no workload yet, so a taint there harms nothing.
func Uninitialized(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return plan.IsUninitializedTaint(taint.Key) || taint.Key == cloudUninitializedTaint
	})
}

func wantedAccounts(node *corev1.Node, sources []plan.Source) map[accountID]bool {
	if _, paused := node.Labels[plan.PausedLabel]; paused {
		return nil
	}
	wanted := map[accountID]bool{}
	for _, s := range sources {
		for _, want := range s.Wants {
			if id, spends := spending(s, want); spends {
				wanted[id] = true
			}
		}
	}
	return wanted
}

func spending(s plan.Source, want plan.Want) (accountID, bool) {
	class, counts := ClassOf(s, want.Key)
	return accountID{s.ID.Owner(), class}, counts && s.Enforces(want)
}

func hold(sources []plan.Source, held map[accountID]string) {
	for i, s := range sources {
		for id, reason := range held {
			if id.owner == s.ID.Owner() {
				sources[i].Hold(reason, func(want plan.Want) bool {
					from, spends := spending(s, want)
					return spends && from == id
				})
			}
		}
	}
}

// Of returns the budget that the source states now, or the defaults of its kind.
func Of(findings *source.Findings, owner plan.SourceID) plan.Budget {
	budget, stated := findings.Budgets[owner]
	if !stated {
		budget, _ = plan.ParseBudget(owner.Kind, api.Budget{}, nil)
	}
	return budget
}

func (l *Ledger) updateLimit(a *account, budget plan.Budget) {
	if a.limit = budget.Fence; a.id.class == state.Evict {
		a.limit = budget.Evict
	}
	switch {
	case !a.limit.Percent:
		a.selector = nil
		return
	case budget.Selector == nil:
		budget.Selector = labels.Everything()
	}
	if a.selector != nil && a.selector.String() == budget.Selector.String() {
		return
	}
	a.selector, a.base = budget.Selector, 0
	for node := range l.nodes {
		if a.selects(node.Labels) {
			a.base++
		}
	}
}

// admit returns why the Node's entries in that account are held, or nothing if they may go ahead.
func (l *Ledger) admit(a *account, subject source.Subject, exempt bool) (heldFor string, decided bool) {
	name := subject.Node.Name
	if a.holders[name] || a.limit.Unlimited {
		a.stopWaiting(name)
		return "", true
	}
	l.grantExempt(a, name, exempt)
	if a.waiting[name] == nil && (a.grants[name] == nil || a.grants[name].revoked) {
		l.request(a, name, subject.Now)
	}
	if g := a.grants[name]; g != nil && !g.exempt && !g.revoked && a.overLimit() {
		l.revoke(a, name)
	}
	l.grantFreeRoom(a)

	g := a.grants[name]
	switch {
	case g != nil && g.revoked:
		return a.usedUp(), true
	case g != nil && g.usable:
		g.usedAtVersion, g.unwantedSince = subject.Node.ResourceVersion, time.Time{}
		return "", true
	case g == nil && !a.hasRoom() && !a.pending[name]:
		return a.usedUp(), true
	case g != nil && !l.storeFailing:
		return "", false
	default:
		return l.blockedReason(), l.blockedReason() != ""
	}
}

// request lets the Nodes of one rule edit gather before any gets room. A streaming source never waits for that.
func (l *Ledger) request(a *account, node string, now time.Time) {
	if len(a.pending) == 0 {
		a.pendingSince = now
	}
	a.pending[node] = true
	if l.Store == nil || a.id.owner.Kind.Traits().Streaming || len(a.pending) == 1 && !a.hasRoom() {
		a.enqueuePending()
	} else {
		l.wake()
	}
}

// Yield sends a Node whose writes keep failing to the back of each queue, so that it starves no other.
func (l *Ledger) Yield(node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range l.accounts {
		if g := a.grants[node]; g != nil && !g.exempt && !g.revoked && len(a.waiting) > 0 {
			l.revoke(a, node)
		}
	}
}

func (l *Ledger) revoke(a *account, node string) {
	a.grants[node].revoked = true
	a.enqueue(node)
	l.Replan(node, a.id.owner)
}

// expireGrant ends a grant that is no longer wanted or was revoked, once no write
// made under it can still land. Until then it returns when to ask again.
func (l *Ledger) expireGrant(a *account, subject source.Subject, facts NodeFacts) time.Time {
	name := subject.Node.Name
	g := a.grants[name]
	if g == nil {
		return time.Time{}
	}
	// A worker can take an event until it has been replaced, however long that takes.
	if g.unwantedSince.IsZero() || l.Stale() || facts.Superseded {
		g.unwantedSince = subject.Now
	}
	if expiry := g.unwantedSince.Add(WriteLifetime); g.usedAtVersion == l.node(name).ResourceVersion && subject.Now.Before(expiry) {
		return expiry
	}
	l.dropGrant(a, name)
	return time.Time{}
}
