package machine

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// ReasonMismatch reports a Machine that nearly matches a Node.
const ReasonMismatch plan.Reason = "MachineMismatch"

// matchResult is how the search for a Node's Machine ended.
type matchResult uint8

const (
	// noMachine leaves recorded entries in place, as the Machine may have moved.
	noMachine matchResult = iota
	nearMiss
	// boundElsewhere means that the Machine exists and is known not to be this Node's.
	boundElsewhere
	conflicting
	// syncFailed and notSynced mean that Machines are unknown.
	syncFailed
	notSynced
	matched
)

type match struct {
	result matchResult
	// machine is set if the result is matched, and reason if it is not.
	machine *machine
	reason  string
	// elsewhere is the Machine of boundElsewhere, and paused says whether it or its Cluster is.
	elsewhere plan.SourceID
	paused    bool
}

const noProviderID = "the Node has no spec.providerID, so no Machine can match it; " +
	"if a cloud controller is to set it, check that its Pods tolerate this taint"

// matchMachine picks the Node's Machine. machines and nodes are those of the
// cluster with the Node's providerID, in any letter case.
func matchMachine(node *corev1.Node, cluster string, machines []*machine, nodes []*corev1.Node) match {
	id := node.Spec.ProviderID
	if id == "" {
		return match{reason: noProviderID}
	}
	slices.SortFunc(machines, func(a, b *machine) int { return strings.Compare(a.Name, b.Name) })
	exact := slices.DeleteFunc(slices.Clone(machines), func(m *machine) bool { return m.providerID != id })
	switch {
	case len(machines) == 0 && cluster == "":
		return match{reason: fmt.Sprintf("no Machine has the providerID %.300q", id)}
	case len(machines) == 0:
		return match{reason: fmt.Sprintf("no Machine of the Cluster %s has the providerID %.300q", cluster, id)}
	case len(exact) == 0:
		return match{result: nearMiss, reason: fmt.Sprintf("the providerID %.300q differs only in letter case from %.300q of %s, and must be equal",
			id, machines[0].providerID, machines[0].id())}
	case len(exact) > 1:
		return match{result: conflicting, reason: fmt.Sprintf("%s and %s both have the providerID %.300q", exact[0].id(), exact[1].id(), id)}
	}
	m := exact[0]
	if m.nodeName != "" && m.nodeName != node.Name {
		return match{
			result: boundElsewhere, elsewhere: m.id(), paused: m.paused,
			reason: fmt.Sprintf("%s has this Node's providerID, but its status.nodeRef names the Node %s", m.id(), m.nodeName),
		}
	}
	if duplicate := firstDuplicate(node, nodes); duplicate != "" && m.nodeName == "" {
		return match{result: conflicting, reason: fmt.Sprintf("the Node %s also has the providerID %.300q, and %s has no status.nodeRef to decide", duplicate, id, m.id())}
	}
	return match{result: matched, machine: m}
}

func firstDuplicate(node *corev1.Node, nodes []*corev1.Node) (name string) {
	for _, other := range nodes {
		if other.Name != node.Name && other.Spec.ProviderID == node.Spec.ProviderID && (name == "" || other.Name < name) {
			name = other.Name
		}
	}
	return name
}
