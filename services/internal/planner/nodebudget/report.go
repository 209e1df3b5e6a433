package nodebudget

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner/nodebudget/spec"
	"github.com/labelsync/labelsync/services/internal/state"
)

// StalledAfter is how long Nodes may wait for a full NodeBudget, with none admitted, before that is a problem.
const StalledAfter = time.Hour

// Report is what a Ledger knows.
type Report struct {
	Budgets  []state.NodeBudget
	Holds    []state.Hold
	Problems []health.Problem
}

// Report goes by the last decision.
func (l *Ledger) Report() (report Report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.Clock.Now()
	if l.refresh(); l.wakeups == nil {
		for _, a := range l.accounts {
			l.recount(a, now)
		}
	}
	for _, a := range l.accounts {
		summary := l.summarise(a, now)
		report.Budgets = append(report.Budgets, summary)
		if !a.fullSince.IsZero() && now.Sub(a.fullSince) >= StalledAfter {
			report.Problems = append(report.Problems, health.Problem{
				Reason: health.ReasonBudgetStalled, Source: a.ID(), Since: a.fullSince, Count: summary.Active, Nodes: summary.ActiveNodes,
				Message: fmt.Sprintf("Nodes wait for room, and none has been admitted for over an hour; %d are active and %d unavailable", summary.Active, summary.Unavailable),
			})
		}
	}
	if l.storeErr != nil && len(l.accounts) > 0 {
		report.Problems = append(report.Problems, health.Problem{
			Reason: plan.ReasonWriteFailed, Source: plan.SourceID{Kind: health.NodeBudget}, Message: hold{cause: byStore, detail: l.storeErr.Error()}.message(plan.SourceID{}),
		})
	}
	report.Holds = l.holds(now)
	return report
}

func (l *Ledger) summarise(a *account, now time.Time) state.NodeBudget {
	total := a.usage.total
	summary := state.NodeBudget{
		Name: a.Name, Limits: a.Describe(), Matched: total.matched, Active: total.active, Unavailable: total.unavailable,
		NextWindow: a.schedule.Next, WindowCloses: a.schedule.Closes,
	}
	if a.Err != nil {
		summary.Error = health.Truncate(a.Err.Error())
	}
	held := sets.New[*node]()
	for _, r := range l.queue {
		if r.hold.account == a {
			held.Insert(r.node)
		}
	}
	for _, p := range a.places {
		if p.node != nil && a.shareOf(p.node, now).active > 0 {
			summary.ActiveNodes = append(summary.ActiveNodes, p.node.Name)
		}
	}
	slices.Sort(summary.ActiveNodes)
	summary.Held = held.Len()
	return summary
}

func (l *Ledger) holds(now time.Time) (holds []state.Hold) {
	type groupAndHold struct {
		group plan.SourceID
		hold  hold
	}
	index, changes, own := map[groupAndHold]int{}, map[int]spec.Changes{}, ownBudgets{ledger: l}
	for _, r := range l.queue {
		key := groupAndHold{r.group(), r.hold}
		sameOnNode := func(other *request) bool { return other.group() == key.group && other.hold == key.hold }
		if r.hold.cause == 0 || r.node.requests[slices.IndexFunc(r.node.requests, sameOnNode)] != r {
			continue
		}
		if _, listed := index[key]; !listed {
			index[key], holds = len(holds), append(holds, l.describe(r, &own, now))
		}
		h := &holds[index[key]]
		h.Count, h.Nodes = h.Count+1, append(h.Nodes, r.node.Name)
		for _, other := range r.node.requests {
			if !other.withdrawn && other.group() == key.group {
				changes[index[key]] |= other.changes
			}
		}
	}
	for i := range holds {
		holds[i].Changes = changes[i].Names()
	}
	return holds
}

// describe has the figures of the request's domain, so it is for the one that has waited longest.
func (l *Ledger) describe(r *request, own *ownBudgets, now time.Time) state.Hold {
	why, a := r.hold, r.hold.account
	if why.cause == byOwnBudget {
		key := ownKey{r.owner, why.class}
		used, _ := l.OwnUse(key.owner, key.class, r.node.Name)
		return state.Hold{Source: r.owner, Class: why.class, Budget: why.detail, Used: used, Allowed: own.allows(r, key, maps.Collect(r.limited)[key])}
	}
	h := state.Hold{Source: r.group(), Class: state.ByNodeBudget, Reason: plan.ReasonHeld, Message: health.Truncate(why.message(r.group())), Limit: string(why.limit)}
	if why.routine() {
		h.Reason = plan.ReasonQueued
	}
	if a == nil {
		return h
	}
	h.NodeBudget, h.Budget = a.Name, a.Written(why.limit)
	domain := a.shareOf(r.node, now).domain
	in := a.usage.domains[domain]
	switch why.limit {
	case spec.MaxNodes:
		h.Used, h.Allowed = in.active, a.MaxNodes.Of(in.matched)
	case spec.MaxUnavailable:
		h.Used, h.Allowed = in.unavailable, a.MaxUnavailable.Of(in.matched)
	case spec.MaxDomains:
		h.Used, h.Allowed = a.usage.activeDomains, a.MaxDomains.Count
	case spec.Rate:
		h.Used, h.Allowed, h.Until = in.begun, a.Rate.Of(in.matched), a.usage.rateFrees[domain].UTC().Truncate(time.Second)
	case spec.Window:
		h.Until = a.schedule.Next
	case spec.HaltAbove:
		h.Reason, h.Allowed = health.ReasonHalted, a.HaltAbove.Of(a.usage.total.matched)
		if halted := a.halts[haltKeyOf(r)]; halted != nil {
			h.Used = halted.wants
		}
	}
	return h
}
