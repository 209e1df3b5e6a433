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
func (x *bindingIndex) progress(c *storedClaim, picked []*corev1.Node, now time.Time) (progress claim.Progress, known bool) {
	x.sender.mu.Lock()
	defer x.sender.mu.Unlock()
	version, bindings := c.Value, x.byClaim[c.ID.Name]
	progress = claim.Progress{Of: version.Mark(), Met: c.machine, Node: c.lastNode}
	worst, worstNode, waitsFor := nodeState{state: api.ClaimApplied}, "", aWrite
	weigh := func(node string, state nodeState) {
		if state.worseThan(worst) || state.state == worst.state && node < worstNode {
			worst, worstNode = state, node
		}
	}
	for _, node := range picked {
		if bindings[node.Name] != nil || !version.Reaches(node.Name) {
			continue
		}
		if others := x.byNode[node.Name]; !others.overflows || others.revision < c.Revision() {
			return progress, false
		}
		progress.Nodes++
		weigh(node.Name, nodeState{api.ClaimConflict, overShare})
	}
	for node, b := range bindings {
		if b.role == bystander {
			continue
		}
		if !b.mark.Equal(progress.Of) || b.state.state == "" {
			return progress, false
		}
		if b.role == wanted {
			progress.Nodes++
		}
		if weigh(node, b.state); b.fixed && b.state.state == api.ClaimPending {
			waitsFor = itsMachine
		}
	}
	switch {
	case c.live(now) && c.target.kind == overLimit:
		progress.State, progress.Reason = api.ClaimConflict, errSelectorLimit.Error()
	case worstNode != "":
		progress.State, progress.Reason = worst.state, fmt.Sprintf("Node %s: %s", worstNode, worst.reason)
	case progress.Nodes == 0 && c.live(now):
		progress.State, progress.Reason, waitsFor = api.ClaimPending, "waiting for a Node that matches", aNode
	default:
		progress.State = api.ClaimApplied
	}
	c.notePending(progress, waitsFor, now)
	return progress, true
}

func sameProgress(a, b claim.Progress) bool {
	return a.Of.Equal(b.Of) && a.State == b.State && a.Reason == b.Reason && a.Nodes == b.Nodes && a.Met == b.Met && a.Node == b.Node
}
