package deploy_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/chart"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// Flux drops symbolic links from a Git source, and Helm would then install no CRD and report success.
func TestChartIsWholeWithoutLinks(t *testing.T) {
	t.Parallel()
	source, tree := filepath.Join(root(t), chartDir), t.TempDir()
	harness.Must(t, fs.WalkDir(os.DirFS(source), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(tree, path), 0o750)
		case entry.Type().IsRegular():
			return os.WriteFile(filepath.Join(tree, path), readFile(t, source, path), 0o600)
		}
		return nil
	}))
	crds, err := fs.Glob(os.DirFS(filepath.Join(root(t), "deploy")), "crds/*.yaml")
	harness.Must(t, err)
	for _, path := range append(crds, "monitoring/alerts.yaml", "monitoring/dashboard.json") {
		if !bytes.Equal(readFile(t, tree, "files", path), readFile(t, root(t), "deploy", path)) {
			t.Errorf("the chart's copy of %s is stale: run .tools/copy-chart-files", path)
		}
	}

	rendered := needTool(t, "helm").run("template", tree, "--set", "monitoring.alerts=true,monitoring.dashboard=true")
	if got := strings.Count(rendered, "\nkind: CustomResourceDefinition\n"); got != len(crds) || got == 0 {
		t.Errorf("the chart installs %d CRDs, want %d", got, len(crds))
	}
	for _, part := range []string{"alert: Labelsync", `"panels"`} {
		if !strings.Contains(rendered, part) {
			t.Errorf("the chart renders no %s", part)
		}
	}
}

func renderOne[T any](t *testing.T, kind, component string, args ...string) *T {
	t.Helper()
	objects, err := kube.Decode(strings.NewReader(needTool(t, "helm").with("template", chartDir, "--set", "crds.install=false").run(args...)))
	harness.Must(t, err)
	return only[T](podRunner{t: t, objects: objects}, kind, component)
}

func TestChartGrantsInfrastructureGroups(t *testing.T) {
	t.Parallel()
	const usual, rancher = "infrastructure.cluster.x-k8s.io", "rke-machine.cattle.io"
	// helm upgrade --reuse-values leaves a new value out, as null does.
	for value, want := range map[string][]string{"{" + usual + "," + rancher + "}": {usual, rancher}, "null": {usual}} {
		role := renderOne[rbacv1.ClusterRole](t, "ClusterRole", "watcher", "--set", "machines.infrastructureGroups="+value)
		if !slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Equal(rule.APIGroups, want) }) {
			t.Errorf("with %s the watcher has no rule for %v: %v", value, want, role.Rules)
		}
	}
	// With every resource, these would grant Secrets.
	for _, groups := range []string{`[""]`, `["*"]`} {
		needTool(t, "helm").refuses("infrastructureGroups", "template", chartDir, "--set-json", "machines.infrastructureGroups="+groups)
	}
}

func TestNewSendersReplaceTheSinglePod(t *testing.T) {
	t.Parallel()
	checksum := func(sender string) string {
		all := renderOne[appsv1.StatefulSet](t, "StatefulSet", "all", "--set", "mode=single,gateway.senders[0].name="+sender)
		return all.Spec.Template.Annotations["checksum/senders"]
	}
	if before := checksum("a"); before == checksum("b") {
		t.Errorf("the checksum stays %q when the senders change", before)
	}
}

// KEDA's scaler cuts an advertised address at its first colon. With none it takes the servers' names from the routes.
func TestChartsNATSAdvertisesNoAddress(t *testing.T) {
	t.Parallel()
	objects, err := chart.Standard.Objects()
	harness.Must(t, err)
	if config := only[corev1.ConfigMap](podRunner{t: t, objects: objects}, "ConfigMap", "nats").Data["nats.conf"]; !strings.Contains(config, "no_advertise: true") {
		t.Errorf("nats.conf lacks no_advertise:\n%s", config)
	}
}
