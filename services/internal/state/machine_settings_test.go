package state

import (
	"slices"
	"strings"
	"testing"

	"github.com/labelsync/labelsync/services/internal/ops/settings"
)

func load(t *testing.T, variable, value string) (MachineSettings, error) {
	t.Helper()
	var s MachineSettings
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
		if err != nil || s.Mode != MachinesSync || !slices.Equal(s.Labels, want) {
			t.Errorf("%q gave %+v, %v; want %q", list, s, err, want)
		}
	}
}
