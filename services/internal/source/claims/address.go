package claims

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/plan"
)

const recordsUnread = "it names an address, and another Node's record may show that it matched there first"

// machine is what a claim by address first matched. A kubelet cannot choose its Node's name, nor change its providerID.
type machine struct {
	node string
	// providerID is empty until the Node has one.
	providerID string
}

// fromAddress goes by the Node's addresses only until the claim has matched, since a kubelet writes them.
func (c *claimOnNode) fromAddress(inScope bool) (r claimResult, relevant bool) {
	version, hasAddress := c.stored.Value, slices.Contains(c.targets, c.stored.target)
	first := c.sender.firstMachine(c.stored)
	if first.node == "" {
		// The stored progress may have been lost, and a record is sealed.
		switch recordedOn := c.recordedOn(); {
		case recordedOn != "":
			first.node = recordedOn
		case !hasAddress:
			return c.ended(version.Cause), c.recorded != nil
		case slices.ContainsFunc(c.stored.nodes(c.provider.cluster.Nodes), func(node *corev1.Node) bool { return node.Name != c.Node.Name }):
			return c.blocked(api.ClaimConflict, plan.ReasonConflict, fmt.Sprintf("several Nodes have the address %s, and none gains anything", version.Address.Key)), true
		case !c.recordsRead:
			r = c.blocked(api.ClaimPending, "", recordsUnread)
			r.waitsForRecords = true
			return r, true
		default:
			first.node = c.Node.Name
		}
	}
	if first.node == c.Node.Name && first.providerID == "" {
		first.providerID = c.Node.Spec.ProviderID
	}
	if !c.Peek {
		first = c.sender.setFirstMachine(c.stored, first)
	}

	assumed := !strings.EqualFold(first.providerID, c.Node.Spec.ProviderID)
	switch {
	case first.node == c.Node.Name && (!assumed || c.mayAssume()):
		return c.admitted(inScope, assumed), true
	case !hasAddress:
		return c.ended(version.Cause), c.recorded != nil
	}
	why := fmt.Sprintf("the claim stays with %s, which had the address %s first; to move it, release it and set it again", first, version.Address.Key)
	r = c.ended(version.Cause)
	r.binding.role, r.note = roleOtherMachine, plan.Note{Reason: plan.ReasonConflict, Source: r.source.ID, Message: why}
	r.binding.setFixed(api.ClaimConflict, why)
	return r, true
}

func (m machine) String() string {
	if m.providerID == "" {
		return "Node " + m.node
	}
	return fmt.Sprintf("Node %s (%.300q)", m.node, m.providerID)
}

// recordedOn names the Node whose record shows that the claim matched it, if one is known.
func (c *claimOnNode) recordedOn() string {
	address, bindings := c.stored.Value.Address, c.provider.bindingsOf(c.sender)
	if address.Continues(c.memo.Address) {
		return c.Node.Name
	}
	c.sender.mu.Lock()
	defer c.sender.mu.Unlock()
	for node, b := range bindings.byClaim[c.id.Name] {
		if node != c.Node.Name && address.Continues(b.recordedAddress) {
			return node
		}
	}
	return ""
}

func (s *sender) firstMachine(c *storedClaim) machine {
	s.mu.Lock()
	defer s.mu.Unlock()
	return machine{c.lastNode, c.providerID}
}

// setFirstMachine returns the machine that counts, which is another if that came sooner.
func (s *sender) setFirstMachine(c *storedClaim, matched machine) machine {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A renewal may have taken its place since the snapshot.
	current := s.catalog.claims[c.ID]
	if !current.hasClaim() || !current.Value.Address.Continues(c.Value.Address) {
		return matched
	}
	if known := (machine{current.lastNode, current.providerID}); known.node == "" || known.node == matched.node && known.providerID == "" && known != matched {
		current.lastNode, current.providerID = matched.node, matched.providerID
		s.catalog.index.add(current)
		s.progressQueue.Add(c.ID)
	}
	return machine{current.lastNode, current.providerID}
}

// hasIP is false until the kubelet or the cloud controller has reported the Node's addresses.
func hasIP(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool {
		return a.Type == corev1.NodeInternalIP || a.Type == corev1.NodeExternalIP
	})
}
