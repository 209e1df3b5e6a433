package claims

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
)

// progress sums up a claim's states on the Nodes that it picks or is bound to.
// It is not known while one of them is still to be planned.
func (x *bindingIndex) progress(c *storedClaim, matched []*corev1.Node, now time.Time) (progress claim.Progress, known bool) {
	x.sender.mu.Lock()
	defer x.sender.mu.Unlock()
	version, bindings := c.Value, x.byClaim[c.ID.Name]
	progress = claim.Progress{ObservedGeneration: version.Generation(), ProviderID: c.providerID, Node: c.lastNode}
	worst, worstNode, waitsFor := nodeProgress{state: api.ClaimApplied}, "", waitForWrite
	consider := func(node string, state nodeProgress) {
		if state.worseThan(worst) || state.state == worst.state && node < worstNode {
			worst, worstNode = state, node
		}
	}
	for _, node := range matched {
		if bindings[node.Name] != nil || !version.CoversNode(node.Name) {
			continue
		}
		if others := x.byNode[node.Name]; !others.overflows || others.revision < c.Revision {
			return progress, false
		}
		progress.Nodes++
		consider(node.Name, nodeProgress{api.ClaimConflict, overShare})
	}
	for node, b := range bindings {
		if b.role == roleUnrelated {
			continue
		}
		if !b.generation.Equal(progress.ObservedGeneration) || b.state.state == "" {
			return progress, false
		}
		if b.role == roleTarget {
			progress.Nodes++
		}
		if consider(node, b.state); b.fixed && b.state.state == api.ClaimPending {
			waitsFor = waitForMachine
		}
	}
	switch {
	case c.live(now) && c.target.by == overLimit:
		progress.State, progress.Reason = api.ClaimConflict, errSelectorLimit.Error()
	case worstNode != "":
		progress.State, progress.Reason = worst.state, fmt.Sprintf("Node %s: %s", worstNode, worst.reason)
	case progress.Nodes == 0 && c.live(now):
		progress.State, progress.Reason, waitsFor = api.ClaimPending, "waiting for a Node that matches", waitForNode
	default:
		progress.State = api.ClaimApplied
	}
	c.notePending(progress, waitsFor, now)
	return progress, true
}

func sameProgress(a, b claim.Progress) bool {
	return a.ObservedGeneration.Equal(b.ObservedGeneration) && a.State == b.State && a.Reason == b.Reason && a.Nodes == b.Nodes && a.ProviderID == b.ProviderID && a.Node == b.Node
}
