package machine

import (
	"testing"

	"github.com/labelsync/labelsync/services/internal/state"
)

func TestCopiedKeys(t *testing.T) {
	filter, err := newKeyFilter(state.MachineSettings{Labels: state.Patterns{"^team/"}, Annotations: state.Patterns{"note", "owner"}})
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]struct{ label, annotation bool }{
		"node-role.kubernetes.io/worker":       {label: true},
		"node-role.kubernetes.io":              {label: true},
		"a.node-role.kubernetes.io/worker":     {},
		"node-restriction.kubernetes.io/a":     {label: true},
		"a.b.node-restriction.kubernetes.io/a": {label: true},
		"xnode-restriction.kubernetes.io/a":    {},
		"node.cluster.x-k8s.io/a":              {true, true},
		"a.node.cluster.x-k8s.io":              {true, true},
		"node.cluster.x-k8s.io.example.com/a":  {},
		"example.com/node.cluster.x-k8s.io":    {},
		"cluster.x-k8s.io/cluster-name":        {},
		"cluster.x-k8s.io/owner-name":          {},
		"team/a":                               {label: true},
		"example.com/footnotes":                {annotation: true},
	} {
		if label, annotation := filter.copiesLabel(key), filter.copiesAnnotation(key); label != want.label || annotation != want.annotation {
			t.Errorf("%s: copied as a label %t, as an annotation %t; want %+v", key, label, annotation, want)
		}
	}
}
