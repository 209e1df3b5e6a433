package planner

import (
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner/budget"
	"github.com/labelsync/labelsync/services/internal/source"
)

// budgetPolicy holds the wants that are past their source's budget, or need an approval.
type budgetPolicy struct {
	ledger     *budget.Ledger
	superseded func(node string) bool
}

func (p budgetPolicy) apply(node nodeInfo, findings *source.Findings) (undecided bool) {
	// A Node with a newer record gets no write, so it needs no room.
	if node.prior.Trust == plan.Newer {
		return false
	}
	facts := budget.NodeFacts{Joining: node.joining, Superseded: p.superseded != nil && p.superseded(node.Node.Name)}
	return p.ledger.Admit(node.Subject, findings, facts)
}
