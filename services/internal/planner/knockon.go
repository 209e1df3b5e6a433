package planner

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// holdGatesForKnockOn keeps gates shut in a write whose labels make a further
// source pick the Node. They open in the next write, with that source's entries.
func (c *Cluster) holdGatesForKnockOn(in *plan.Input) {
	if !slices.ContainsFunc(in.Gates, func(gate plan.Gate) bool { return gate.Open && carries(in.Node, gate.Taint) }) {
		return
	}
	result := plan.Compute(*in)
	if !result.LiftsGate() {
		return
	}
	after := result.After(*in)
	for _, provider := range c.providers {
		if selective, picks := provider.(source.Selective); picks {
			for _, id := range selective.NewlySelects(in.Node, after) {
				in.GateHolds = append(in.GateHolds, plan.GateHold{Source: id, Reason: "it selects the Node by a label that is still to be written"})
			}
		}
	}
}

func carries(node *corev1.Node, taint plan.Key) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return taint.Covers(plan.TaintKey(t.Key, t.Effect)) })
}
