package claims

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// providerIDWait is how long a new Node's gates wait for its providerID. There
// is a limit because the cloud controller that sets it may be waiting for them.
const providerIDWait = 30 * time.Second

func gated(node *corev1.Node, gates []plan.Gate) bool {
	return slices.ContainsFunc(gates, func(gate plan.Gate) bool {
		return !gate.DryRun && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return gate.Taint.Covers(plan.TaintKey(t.Key, t.Effect)) })
	})
}

// holdGates waits for the claims that may mean the Node, and cannot be matched with it.
func (e *evaluation) holdGates(findings *source.Findings) {
	if !e.gated {
		return
	}
	cluster := e.provider.cluster.Name
	for next := range e.index.ofType(cluster, unreadable) {
		findings.HoldGates(next.claim.ID.Source(), "it cannot be read, and may be for this Node")
		break
	}

	joined := e.JoinedAt
	if joined.IsZero() {
		joined = e.Node.CreationTimestamp.Time
	}
	deadline := joined.Add(providerIDWait)
	if e.Node.Spec.ProviderID != "" || !e.Now.Before(deadline) {
		return
	}
	for _, by := range []targetType{byProviderID, byInstanceID} {
		for next := range e.index.ofType(cluster, by) {
			// One that last matched a Node of this name is in the plan already.
			if c := next.claim; c.live(e.Now) && c.Value.CoversNode(e.Node.Name) && e.matcher.matches(c.scope) &&
				e.sender.lastNode(c) != e.Node.Name && len(c.nodes(e.provider.cluster.Nodes)) == 0 {
				findings.HoldGates(c.ID.Source(), "it names an ID that no Node has, and this Node has no providerID yet")
				findings.RecheckAt(c.ID.Source(), deadline)
				return
			}
		}
	}
}
