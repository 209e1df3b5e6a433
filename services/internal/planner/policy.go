package planner

import (
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// policy holds back part of what the sources want on a Node. It never adds an entry.
type policy interface {
	// apply changes findings, and leaves no trace elsewhere if node.Peek is set. undecided means that
	// its answer is a moment away: nothing is written, and the policy has the Node planned again.
	apply(node nodeInfo, findings *source.Findings) (undecided bool)
}

// newPolicies lists the policies in order. Each sees what those before it have left, so a paused
// source spends no budget, haltAbove counts all that a source wants whatever its own budget
// allows, and the look-ahead sees the write as it will be made.
func (c *Cluster) newPolicies() []policy {
	return []policy{
		pausePolicy{c.name, &c.sources.controls},
		approvalPolicy{c.tracker.ledger},
		selfEvictionPolicy{c.tracker.ownPods.KeepHolding},
		nodeBudgetPolicy{c.tracker.nodeBudgets, []policy{
			budgetPolicy{c.tracker.ledger},
			selfEvictionPolicy{c.tracker.ownPods.Admit},
		}},
		lookaheadPolicy{c.providers},
	}
}

func applyAll(policies []policy, node nodeInfo, findings *source.Findings) (undecided bool) {
	for _, policy := range policies {
		undecided = policy.apply(node, findings) || undecided
	}
	return undecided
}

// nodeInfo is the Node that is being planned, as policies see it.
type nodeInfo struct {
	source.Subject
	instance string
	prior    plan.Prior
	// joining marks the first plan of a Node that this watcher saw appear.
	joining bool
	// superseded means that the work queue may still hold an event that is no longer wanted.
	superseded bool
}

func (n nodeInfo) input(findings *source.Findings) plan.Input {
	return plan.Input{
		Instance: n.instance, Now: n.Now, Node: n.Node, Prior: n.prior,
		Sources: findings.Sources, Gates: findings.Gates, GateHolds: findings.GateHolds,
	}
}
