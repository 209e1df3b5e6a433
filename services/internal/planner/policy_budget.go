package planner

import (
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner/budget"
	"github.com/labelsync/labelsync/services/internal/planner/nodebudget"
	"github.com/labelsync/labelsync/services/internal/source"
)

// facts are what the budgets go by. A Node with a newer record gets no write, so it needs no room.
func (n nodeInfo) facts() (facts budget.NodeFacts, needsRoom bool) {
	return budget.NodeFacts{Joining: n.joining, Superseded: n.superseded}, n.prior.Trust != plan.Newer
}

// approvalPolicy holds the wants that need an approval, such as those of a restored store.
type approvalPolicy struct{ ledger *budget.Ledger }

func (p approvalPolicy) apply(node nodeInfo, findings *source.Findings) (undecided bool) {
	if facts, needsRoom := node.facts(); needsRoom {
		p.ledger.HoldUnapproved(node.Subject, findings, facts)
	}
	return false
}

// nodeBudgetPolicy holds the changes that a NodeBudget has no room for: disruptive ones before the inner policies, and removals after them.
type nodeBudgetPolicy struct {
	ledger *nodebudget.Ledger
	inner  []policy
}

func (p nodeBudgetPolicy) apply(node nodeInfo, findings *source.Findings) (undecided bool) {
	facts, needsRoom := node.facts()
	if !needsRoom {
		return false
	}
	subject := nodebudget.Subject{Input: func() plan.Input { return node.input(findings) }, Peek: node.Peek, NodeFacts: facts}
	own := p.ledger.Admit(subject, findings, func() { undecided = applyAll(p.inner, node, findings) })
	return own || undecided
}

// budgetPolicy holds the wants that are past their source's own budget.
type budgetPolicy struct{ ledger *budget.Ledger }

func (p budgetPolicy) apply(node nodeInfo, findings *source.Findings) (undecided bool) {
	facts, needsRoom := node.facts()
	return needsRoom && p.ledger.Admit(node.Subject, findings, facts)
}

// selfEvictionPolicy holds an eviction that would leave labelsync unable to work.
type selfEvictionPolicy struct {
	hold func(source.Subject, *source.Findings, budget.NodeFacts)
}

func (p selfEvictionPolicy) apply(node nodeInfo, findings *source.Findings) (undecided bool) {
	if facts, needsRoom := node.facts(); needsRoom {
		p.hold(node.Subject, findings, facts)
	}
	return false
}
