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

func (h history) identity() machineIdentity {
	info := h.node.Status.NodeInfo
	return machineIdentity{providerID: h.node.Spec.ProviderID, systemUUID: info.SystemUUID, machineID: info.MachineID, namedSince: h.namedSince()}
}

// reregistered may turn true after the registration, as a cloud controller sets the providerID later.
func (h history) reregistered() bool {
	return h.former.providerID != "" && h.former.providerID == h.node.Spec.ProviderID
}

func (h history) namedSince() time.Time {
	if h.reregistered() {
		return h.former.namedSince
	}
	return h.node.CreationTimestamp.Time
}
