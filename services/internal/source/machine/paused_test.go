package machine

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

func TestAPausedMachineThatIsBoundElsewhereRemovesNothing(t *testing.T) {
	node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "id"}}
	for paused, want := range map[bool]plan.State{false: plan.Active, true: plan.Frozen} {
		m := &machine{providerID: "id", nodeName: "another", paused: paused}
		m.Namespace, m.Name = "default", "m"
		got := translateMiss(matchMachine(node, "default/main", []*machine{m}, nil), source.Subject{Node: node}).source
		// Without its name, an operator's pause of the Machine would miss the source.
		if got.State != want || got.ID != m.id() {
			t.Errorf("paused=%v gives %+v", paused, got)
		}
	}
}
