package ownpods

import (
	"cmp"
	"maps"
	"slices"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

// SetApprovals takes all the approvals in force for this cluster. Only one that was given for this very hold passes it.
func (g *Guard) SetApprovals(approvals []state.Approval) {
	g.mu.Lock()
	defer g.mu.Unlock()
	before := g.approvals
	g.approvals = map[string]state.Approval{}
	for _, given := range approvals {
		if known, found := before[given.ID]; found {
			given = known
		} else if given.Class != state.SelfEviction || g.pods == nil {
			given.Nodes = nil
		} else {
			given.Nodes = slices.DeleteFunc(slices.Clone(given.Nodes), func(name string) bool { return g.states.Get(name) == nil })
			for _, name := range given.Nodes {
				g.replan(name, given.Source)
			}
		}
		g.approvals[given.ID] = given
	}
}

func (g *Guard) approved(group plan.SourceID, node string) bool {
	for _, approval := range g.approvals {
		if approval.Source == group && slices.Contains(approval.Nodes, node) {
			return true
		}
	}
	return false
}

func (g *Guard) spendApprovals(node string, done func(plan.SourceID) bool) {
	for id, approval := range g.approvals {
		if slices.Contains(approval.Nodes, node) && done(approval.Source) {
			approval.Nodes = slices.DeleteFunc(approval.Nodes, func(name string) bool { return name == node })
			g.approvals[id] = approval
		}
	}
}

// Spent reports whether each Node of the approval has been written, or no longer needs it.
func (g *Guard) Spent(id string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	approval, known := g.approvals[id]
	return known && len(approval.Nodes) == 0
}

// Holds lists what waits, by source and component.
func (g *Guard) Holds() (holds []state.Hold) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(g.held)) {
		for id, message := range g.held[name] {
			i := slices.IndexFunc(holds, func(h state.Hold) bool { return h.Message == message })
			if i < 0 {
				i, holds = len(holds), append(holds, state.Hold{Source: id, Class: state.SelfEviction, Budget: "approval", Reason: plan.ReasonHeld, Message: message})
			}
			holds[i].Count, holds[i].Nodes = holds[i].Count+1, append(holds[i].Nodes, name)
		}
	}
	slices.SortFunc(holds, func(a, b state.Hold) int { return cmp.Compare(a.Message, b.Message) })
	return holds
}

// Recall gives a Guard that only peeks what the watcher has reported.
func (g *Guard) Recall(holds []state.Hold) {
	g.mu.Lock()
	defer g.mu.Unlock()
	clear(g.held)
	for _, hold := range holds {
		for _, name := range hold.Nodes {
			if hold.Class != state.SelfEviction {
				break
			}
			if g.held[name] == nil {
				g.held[name] = map[plan.SourceID]string{}
			}
			g.held[name][hold.Source] = hold.Message
		}
	}
}
