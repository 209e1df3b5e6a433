package planner

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// machineIdentity tells the machine behind a Node from another that takes its name.
// A providerID is not enough: GCE and k3s derive it from the name.
type machineIdentity struct {
	providerID, systemUUID, machineID string
	namedSince                        time.Time
}

// ifSameAs returns m, or zero if the Node reports other IDs. A missing ID proves nothing.
// It is asked only as a Node registers, since a Node can rewrite its IDs afterwards.
func (m machineIdentity) ifSameAs(node *corev1.Node) machineIdentity {
	differ := func(a, b string) bool { return a != "" && b != "" && !strings.EqualFold(a, b) }
	if info := node.Status.NodeInfo; differ(m.systemUUID, info.SystemUUID) || differ(m.machineID, info.MachineID) {
		return machineIdentity{}
	}
	return m
}

func (s seenNode) identity() machineIdentity {
	info := s.node.Status.NodeInfo
	return machineIdentity{providerID: s.node.Spec.ProviderID, systemUUID: info.SystemUUID, machineID: info.MachineID, namedSince: s.namedSince()}
}

// reregistered may turn true after the registration, as a cloud controller sets the providerID later.
func (s seenNode) reregistered() bool {
	return s.former.providerID != "" && s.former.providerID == s.node.Spec.ProviderID
}

func (s seenNode) namedSince() time.Time {
	if s.reregistered() {
		return s.former.namedSince
	}
	return s.node.CreationTimestamp.Time
}
