package upgrade_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/chart"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

const chartDir = "deploy/chart"

// needHelm returns a function that runs helm with a home folder of its own, and so with no kubeconfig.
func needHelm(t *testing.T) func(args ...string) string {
	t.Helper()
	program, err := exec.LookPath("helm")
	if err != nil {
		lacking(t, "helm on the PATH (.tools/path helm prints a folder that has it)", err)
	}
	home := t.TempDir()
	return func(args ...string) string {
		t.Helper()
		return output(t, home, []string{"HOME=" + home}, program, args...)
	}
}

// The API server refuses a change to an immutable field, such as a volume's size,
// and --reuse-values leaves out the defaults of values that are new.
func TestHelmUpgradesAReleasedChart(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released, today version) {
		helm := needHelm(t)
		cluster := harness.NewPrivateCluster(t)
		harness.Must(t, cluster.Plane.EnsureNamespace(t.Context(), chart.Namespace))
		target := []string{"--kubeconfig", cluster.Kubeconfig(kube.Admin), "--namespace", chart.Namespace}
		for name, values := range map[string][]string{
			"standard":   nil,
			"single":     {"--set", "mode=single,instance=small,crds.install=false"},
			"everything": {"--values", released.path("integration/deploy/testdata/everything.yaml")},
		} {
			helm(slices.Concat([]string{"install", name, released.path(chartDir)}, target, values)...)
			helm(slices.Concat([]string{"upgrade", name, today.path(chartDir), "--reuse-values"}, target)...)
			helm(slices.Concat([]string{"upgrade", name, today.path(chartDir), "--reset-values"}, target, values)...)
		}
	})
}

func TestReleasedChartValuesStillHaveAnEffect(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released, today version) {
		helm, settings := needHelm(t), twoSettings(chartFields(t, released))
		before, now := probeChart(t, released, settings), probeChart(t, today, settings)
		for _, values := range append(released.glob(t, "integration/deploy/testdata/*.yaml"), "deploy/manifests/single/values.yaml") {
			effective := func(dir string) []string {
				var found struct{ Effective []string }
				// With a Secret of its own the chart would draw new passwords for each rendering.
				harness.Must(t, yaml.Unmarshal([]byte(helm("template", dir, "--values", released.path(values),
					"--set", "nats.existingSecret=nats", "--show-only", "templates/probe.yaml")), &found))
				return found.Effective
			}
			checkKept(t, "effect, beside "+values+", of the value", effective(before), effective(now))
		}
	})
}

// twoSettings returns a list of two different settings for each value that a user can set.
func twoSettings(fields []field) map[string]json.RawMessage {
	settings := map[string]json.RawMessage{}
	for _, f := range fields {
		name, pair := strings.TrimPrefix(f.path, "Values."), `["a/a", "b/b"]`
		switch {
		case len(f.Properties) > 0 || strings.ContainsAny(name, "[*"):
			continue
		case len(f.Enum) > 1:
			pair = fmt.Sprintf("[%s, %s]", f.Enum[0].Raw, f.Enum[1].Raw)
		case f.Type == "boolean":
			pair = `[true, false]`
		case f.Type == "integer":
			pair = `[3, 5]`
		case f.Type == "object":
			pair = `[{"a": "a"}, {"b": "b"}]`
		case f.Type == "array" && f.Items.Schema.Type == "object":
			pair = `[[{"name": "a"}], [{"name": "b"}]]`
		case f.Type == "array":
			pair = `[["a"], ["b"]]`
		}
		settings[name] = json.RawMessage(pair)
	}
	return settings
}

// probeChart returns a folder with a version's chart and testdata/effective-values.yaml.
// It lacks checks.yaml, which renders nothing and would refuse many of the settings.
func probeChart(t *testing.T, v version, settings map[string]json.RawMessage) string {
	t.Helper()
	dir := t.TempDir()
	harness.Must(t, os.Mkdir(filepath.Join(dir, "templates"), 0o750))
	probe := struct {
		Settings  map[string]json.RawMessage `json:"settings"`
		Templates []string                   `json:"templates"`
	}{Settings: settings}
	for _, path := range append(v.glob(t, chartDir+"/*"), v.glob(t, chartDir+"/templates/*")...) {
		name := strings.TrimPrefix(path, chartDir+"/")
		if name == "templates" || name == "templates/checks.yaml" {
			continue
		}
		harness.Must(t, os.Symlink(v.path(path), filepath.Join(dir, name)))
		if template, ok := strings.CutPrefix(name, "templates/"); ok && strings.HasSuffix(name, ".yaml") {
			probe.Templates = append(probe.Templates, template)
		}
	}
	input, err := json.Marshal(probe)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(filepath.Join(dir, "probe.json"), input, 0o600))
	template, err := filepath.Abs("testdata/effective-values.yaml")
	harness.Must(t, err)
	harness.Must(t, os.Symlink(template, filepath.Join(dir, "templates", "probe.yaml")))
	return dir
}
