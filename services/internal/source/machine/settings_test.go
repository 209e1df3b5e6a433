package machine

import (
	"slices"
	"strings"
	"testing"

	"github.com/labelsync/labelsync/services/internal/ops/settings"
)

func load(t *testing.T, variable, value string) (Settings, error) {
	t.Helper()
	var s Settings
	err := settings.LoadFrom(t.Context(), &s, func(name string) string { return map[string]string{variable: value}[name] })
	return s, err
}

func TestBadSettingsAreNamed(t *testing.T) {
	for _, bad := range [][2]string{
		{"LABELSYNC_MACHINES", "Sync"},
		{"LABELSYNC_MACHINE_CLUSTER", "prod"},
		{"LABELSYNC_MACHINE_CLUSTER", "/prod"},
		{"LABELSYNC_MACHINE_CLUSTER", "a/b/c"},
		{"LABELSYNC_MACHINE_LABELS", "ok,*.example.com"},
		{"LABELSYNC_MACHINE_ANNOTATIONS", "[a"},
		{"LABELSYNC_MACHINE_KUBECONFIG", t.TempDir()},
	} {
		if _, err := load(t, bad[0], bad[1]); err == nil || !strings.HasPrefix(err.Error(), bad[0]) || !strings.Contains(err.Error(), "expected") {
			t.Errorf("%s=%s gave %v", bad[0], bad[1], err)
		}
	}
}

func TestPatternsSplitAtCommasBetweenExpressions(t *testing.T) {
	for list, want := range map[string]Patterns{
		"":                nil,
		" , ":             nil,
		`a\.b/.*, ^c$ ,`:  {`a\.b/.*`, "^c$"},
		"a{1,3},[b,c]+,d": {"a{1,3}", "[b,c]+", "d"},
	} {
		s, err := load(t, "LABELSYNC_MACHINE_LABELS", list)
		if err != nil || s.Mode != Sync || !slices.Equal(s.Labels, want) {
			t.Errorf("%q gave %+v, %v; want %q", list, s, err, want)
		}
	}
}

func TestCopiedKeys(t *testing.T) {
	filter, err := Settings{Labels: Patterns{"^team/"}, Annotations: Patterns{"note", "owner"}}.keyFilter()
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
