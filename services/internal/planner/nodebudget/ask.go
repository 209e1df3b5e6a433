package nodebudget

import (
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner/budget"
	"github.com/labelsync/labelsync/services/internal/planner/nodebudget/spec"
)

// ask files the Node's demands of some kinds, withdraws its other requests of those kinds, and answers the demands that must wait.
func (a *admission) ask(demands []wanted, kinds spec.Changes) map[demand]answer {
	a.mu.Lock()
	defer a.mu.Unlock()
	n, answers := a.node(a.in.Node.Name), map[demand]answer{}
	merged := map[demand]wanted{}
	for _, w := range demands {
		if other, seen := merged[w.demand]; seen {
			w.follows = w.follows && other.follows
		}
		merged[w.demand] = w
	}
	// On an older version nothing may be let through, as the write would not be known to be under way.
	current := n != nil && n.UID == a.in.Node.UID && (a.Peek || n.ResourceVersion == a.in.Node.ResourceVersion)
	if a.outdated = a.outdated || !current; current && !a.Peek {
		a.withdrawOthers(n, merged, kinds)
	}
	for d, w := range merged {
		switch {
		case !current:
			answers[d], a.awaited = answer{hold{}.message(d.owner), true}, append(a.awaited, d.owner)
		case a.Peek:
			a.peek(n, w, answers)
		default:
			a.answer(a.file(n, w), answers)
		}
	}
	if current && !a.Peek {
		a.expireReservations(n)
	}
	return answers
}

func (a *admission) withdrawOthers(n *node, demands map[demand]wanted, kinds spec.Changes) {
	for _, r := range n.requests {
		if r.withdrawn || !r.changes.Has(kinds) {
			continue
		}
		// A Node is joining only in its first plan, and stays exempt until that is written.
		later := r.demand
		later.joining = false
		if !slices.Equal(demands[r.demand].accounts, r.accounts) && (!r.joining || demands[later].accounts == nil) {
			r.withdraw()
			a.markDirty()
		}
	}
}

// file returns the Node's request for the demand, which is new if there was none.
func (a *admission) file(n *node, w wanted) *request {
	exempt := w.demand
	exempt.joining = true
	i := slices.IndexFunc(n.requests, func(r *request) bool { return !r.withdrawn && (r.demand == w.demand || r.demand == exempt) })
	if i < 0 {
		i, n.requests = len(n.requests), append(n.requests, a.newRequest(n, w))
		a.enqueue(n.requests[i])
	}
	r := n.requests[i]
	approved, paced := a.approvalFor(r)
	if approved != r.approved || paced != r.paced || w.follows != r.follows {
		r.approved, r.paced, r.follows, r.hold = approved, paced, w.follows, hold{}
		r.askedAt = a.in.Now
		a.markDirty()
	}
	r.own = budget.Of(a.findings, r.owner)
	if r.exempt() && !r.follows && (!r.admitted || !r.usable) {
		a.reserve(r)
		r.usable = true
		a.markDirty()
	}
	return r
}

func (a *admission) newRequest(n *node, w wanted) *request {
	return &request{demand: w.demand, node: n, accounts: w.accounts, follows: w.follows, askedAt: a.in.Now, own: budget.Of(a.findings, w.owner)}
}

func (a *admission) answer(r *request, answers map[demand]answer) {
	why := r.hold
	switch {
	case r.follows:
		return
	case r.admitted && r.usable:
		r.usedAtVersion, r.unwantedSince = r.node.ResourceVersion, time.Time{}
		return
	case r.admitted && a.storeErr != nil:
		why = hold{cause: byStore, detail: a.storeErr.Error()}
	case why.cause == 0:
		if patience := r.askedAt.Add(maxUndecided); a.in.Now.Before(patience) {
			a.awaited = append(a.awaited, r.owner)
			a.findings.RecheckAt(r.owner, patience)
		}
	}
	answers[r.demand] = answer{why.message(r.group()), why.routine()}
}

func (a *admission) expireReservations(n *node) {
	for _, r := range n.requests {
		if r.admitted || r.usedAtVersion == "" {
			continue
		}
		if expiry := r.expire(a.in.Now, !a.Superseded && !a.Stale()); expiry.IsZero() {
			a.markDirty()
		} else {
			a.findings.RecheckAt(r.owner, expiry)
		}
	}
}

type nodeAndSource struct {
	node  string
	group plan.SourceID
}

// peek goes by what the watcher has reported, since only that has counted the source whole and knows the order of the queue.
func (a *admission) peek(n *node, w wanted, answers map[demand]answer) {
	r := a.newRequest(n, w)
	if r.approved, r.paced = a.approvalFor(r); r.exempt() || r.follows {
		return
	}
	if reported := a.reported[nodeAndSource{n.Name, r.group()}]; reported != nil {
		reason := reported.Message
		if reported.Limit == string(spec.Rate) && !reported.Until.IsZero() {
			reason += ", next at " + reported.Until.UTC().Format(time.RFC3339)
		}
		answers[w.demand] = answer{reason, reported.Reason == plan.ReasonQueued}
		return
	}
	a.decideIfDue(a.in.Now)
	if why := a.judgeByBudgets(r, a.in.Now); why.cause != 0 {
		answers[w.demand] = answer{why.message(r.group()), why.routine()}
	}
}

// Yield sends a Node whose writes keep failing to the back of the queue, so that it starves no other.
func (l *Ledger) Yield(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := l.node(name)
	if n == nil {
		return
	}
	for _, r := range n.requests {
		waitsBehind := func(other *request) bool {
			return other.hold.cause == byLimit && other.hold.routine() && slices.Contains(r.accounts, other.hold.account)
		}
		if r.admitted && !r.exempt() && r.hasPlaces() && slices.ContainsFunc(l.queue, waitsBehind) {
			r.yielding = true
			l.sendToBack(r)
			l.markDirty()
		}
	}
}
