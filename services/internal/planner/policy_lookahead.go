package planner

import (
	"slices"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// lookaheadPolicy keeps gates shut in a write whose labels make a further source
// select the Node. They open in the next write, with that source's entries.
type lookaheadPolicy struct{ providers []source.Provider }

func (p lookaheadPolicy) apply(node nodeInfo, findings *source.Findings) (undecided bool) {
	if !slices.ContainsFunc(findings.Gates, func(gate plan.Gate) bool { return gate.Open && plan.Tainted(node.Node, gate.Taint) }) {
		return false
	}
	in := node.input(findings)
	result := plan.Compute(in)
	if !result.LiftsGate() {
		return false
	}
	after := result.After(in)
	for selective := range implementing[source.Selective](p.providers) {
		for _, id := range selective.NewlySelects(in.Node, after) {
			findings.HoldGates(id, "it selects the Node by a label that is still to be written")
		}
	}
	return false
}
