package e2e_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/chart"
)

const (
	namespace = chart.Namespace
	chartDir  = "deploy/chart"
	ownPods   = "app.kubernetes.io/name=labelsync"
	// podCount is the chart's default: two of each service, and three NATS servers.
	podCount = 9
)

func component(name string) string { return ownPods + ",app.kubernetes.io/component=" + name }

func (c *cluster) helm(args ...string) string {
	c.t.Helper()
	return c.run(c.command("helm", append(args, "--namespace", namespace)...))
}

// The flags of an install or upgrade.
var wait = []string{"--wait", "--timeout", "4m"}

func useImage(repository string) []string {
	return []string{"--set", "image.repository=" + repository + ",image.tag=" + imageTag + ",nats.image=" + natsImage}
}

// useSenders sets the node agent of the recipe, and one sender for each name, whose token is that name.
func (c *cluster) useSenders(names ...string) []string {
	var file struct{ Senders []json.RawMessage }
	harness.Must(c.t, yaml.Unmarshal([]byte(c.readFile("deploy/recipes/node-agent/senders.yaml")), &file))
	for _, name := range names {
		file.Senders = append(file.Senders, fmt.Appendf(nil,
			`{"name": %q, "tokenSHA256": "%x", "labels": ["example.com/*"], "taints": ["example.com/*"], "effects": ["NoSchedule", "NoExecute"]}`,
			name, sha256.Sum256([]byte(name))))
	}
	list, err := json.Marshal(file.Senders)
	harness.Must(c.t, err)
	return []string{"--set-json", "gateway.senders=" + string(list)}
}

func (c *cluster) install(dir string, flags ...[]string) {
	c.t.Helper()
	c.helm(append([]string{"install", "labelsync", dir, "--create-namespace"}, slices.Concat(flags...)...)...)
}

func (c *cluster) upgrade(flags ...[]string) string {
	c.t.Helper()
	return c.helm(append([]string{"upgrade", "labelsync", chartDir, "--reuse-values"}, slices.Concat(flags...)...)...)
}

func (c *cluster) isInstalled() bool { return c.helm("list", "--short") != "" }

// needInstalled leaves an installation that an earlier scenario made.
func (c *cluster) needInstalled() {
	c.t.Helper()
	if !c.isInstalled() {
		c.install(chartDir, useImage(todaysRepository), c.useSenders(ops, "leaving"), wait)
	}
}

// needUninstalled removes an earlier scenario's installation, with all that it has stored.
func (c *cluster) needUninstalled() {
	c.t.Helper()
	if c.isInstalled() {
		c.uninstall()
		c.labelsync("cleanup", "--remove", "--yes")
	}
	c.kubectl("delete", "--namespace", namespace, "persistentvolumeclaims", "--all")
	c.kubectl("delete", "--ignore-not-found", "-f", "deploy/crds")
}

func (c *cluster) uninstall() {
	c.t.Helper()
	c.helm("uninstall", "labelsync")
	c.waitPods(namespace, ownPods, 0)
}

func (c *cluster) labelsyncCommand(args ...string) *exec.Cmd {
	return c.command(labelsyncPath, args...)
}

// labelsync runs an operator's command, which has nothing but the kubeconfig.
func (c *cluster) labelsync(args ...string) {
	c.t.Helper()
	c.run(c.labelsyncCommand(args...))
}

// waitSays repeats an operator's command until it prints each part, whatever its exit code.
func (c *cluster) waitSays(command string, parts ...string) {
	c.t.Helper()
	harness.Eventually(c.t, "labelsync "+command, func() error {
		out, _ := output(c.labelsyncCommand(strings.Fields(command)...))
		for _, part := range parts {
			if !strings.Contains(out, part) {
				return fmt.Errorf("it does not say %q:\n%s", part, out)
			}
		}
		return nil
	})
}
