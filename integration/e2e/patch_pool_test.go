package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/is"
)

const (
	poolLabel  = "example.com/pool"
	patchLabel = "example.com/patch"
	levelLabel = "example.com/patch-level"
	// minAvailable is that of the PodDisruptionBudget in testdata/application.yaml.
	minAvailable = 2
)

// patchPool runs the recipe twice: on three Nodes of one zone, and on two Nodes of two zones.
func patchPool(c *cluster) {
	c.needPower()
	c.needUninstalled()
	// With only three Nodes, labelsync has to stay where it is through the drains.
	home := c.nodes[2]
	c.install(chartDir, useImage(todaysRepository), wait, []string{
		"--set", "mode=single,drain.enabled=true", "--set-json", fmt.Sprintf(`nodeSelector={%q: %q}`, corev1.LabelHostname, home),
		"--set-json", `podLabels={"cluster.x-k8s.io/drain": "skip"}`, "--set-json", fmt.Sprintf(`tolerations=[{"key": %q, "operator": "Exists"}]`, corev1.TaintNodeUnschedulable),
	})
	defer c.apply(jobNamespace)()
	defer c.apply(c.readFile("integration/e2e/testdata/application.yaml"))()
	c.waitPods(testNamespace, "app=web", 3)
	c.kubectl(slices.Concat([]string{"label", "nodes", "--overwrite"}, c.nodes, []string{poolLabel + "=batch", corev1.LabelTopologyZone + "=one"})...)
	leastReady := c.followReadyPods(testNamespace, "app=web")

	mostCordoned := c.followCordons()
	c.apply(c.patchRecipe("v2", 6*time.Hour))
	c.waitHeld(3)
	for _, node := range c.nodes {
		c.checkNode(node, is.Cordoned(false))
	}
	c.apply(c.patchRecipe("v2", -time.Hour))
	c.patch("v2", c.waitDrained("v2", 2))
	// labelsync holds the drain of its own Node until it is approved.
	c.waitSays("status", "too few all Pods", home)
	c.checkNode(home, is.Cordoned(false))
	c.labelsync("approve", "rule/patch-drain")
	c.patch("v2", c.waitDrained("v2", 1))
	if most := mostCordoned(); most != 2 {
		c.t.Errorf("%d Nodes of one zone were cordoned at once, want 2", most)
	}

	// The embedded NATS is reached in another way than the chart's servers.
	c.waitSays("history "+home, levelLabel)

	c.kubectl("label", "node", home, poolLabel+"-")
	c.kubectl("label", "node", "--overwrite", c.nodes[1], corev1.LabelTopologyZone+"=two")
	mostCordoned = c.followCordons()
	defer c.apply(c.patchRecipe("v3", -time.Hour))()
	first := c.waitDrained("v3", 1)[0]
	second := c.nodes[1-slices.Index(c.nodes, first)]
	// The worst case: the Job reports success, here from another Node, and its Node stays down.
	c.hook(powerOffVariable, first)
	c.kubectl("wait", "--for", "condition=Ready=Unknown", "--timeout", "2m", "node/"+first)
	c.apply(patchJob("v3", first, home, "true"))
	c.waitNode(first, is.Labelled(levelLabel, "v3"), is.Cordoned(false))
	c.waitHeld(1)
	c.hook(powerOnVariable, first)
	harness.Eventually(c.t, first+" to come back", func() error {
		// This is read first, as a cordon is right from the moment that the other is Ready.
		cordoned := c.node(second).Spec.Unschedulable
		if slices.ContainsFunc(c.node(first).Status.Conditions, func(condition corev1.NodeCondition) bool {
			return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
		}) {
			return nil
		}
		if cordoned {
			c.t.Fatalf("the rollout went on to %s while %s was down", second, first)
		}
		return fmt.Errorf("%s is not Ready", first)
	})
	c.patch("v3", c.waitDrained("v3", 1))
	if most := mostCordoned(); most != 1 {
		c.t.Errorf("%d zones had a cordon at once, want 1", most)
	}
	if least := leastReady(); least != minAvailable {
		c.t.Errorf("the application fell to %d ready Pods, want %d", least, minAvailable)
	}
}

// patch makes the Jobs, as system-upgrade-controller would, and waits until the Nodes are back in use.
func (c *cluster) patch(level string, nodes []string) {
	c.t.Helper()
	for _, node := range nodes {
		c.apply(patchJob(level, node, node, "true"))
	}
	for _, node := range nodes {
		c.waitNode(node, is.Labelled(levelLabel, level), is.Cordoned(false))
	}
}

// patchRecipe is the recipe for another level, with a window of three hours that opens so long from now.
func (c *cluster) patchRecipe(level string, opens time.Duration) string {
	c.t.Helper()
	const window = `{days: [Sat], from: "22:00", to: "04:00", timeZone: Europe/Berlin}`
	recipe := c.readFile("deploy/recipes/rules/patch-pool.yaml")
	if !strings.Contains(recipe, window) {
		c.t.Fatalf("the recipe no longer has the window %s", window)
	}
	from := time.Now().UTC().Add(opens)
	return strings.NewReplacer("v2", level,
		window, fmt.Sprintf(`{from: %q, to: %q, timeZone: UTC}`, from.Format("15:04"), from.Add(3*time.Hour).Format("15:04")),
	).Replace(recipe)
}

func (c *cluster) waitHeld(count int) {
	c.t.Helper()
	c.kubectl("wait", "--for", fmt.Sprint("jsonpath={.status.held}=", count), "--timeout", "2m", "nodebudget/patching")
}

// waitDrained returns the Nodes that wait for their patch, once there are that many. None may have a Pod of the application.
func (c *cluster) waitDrained(level string, count int) (nodes []string) {
	c.t.Helper()
	harness.Eventually(c.t, fmt.Sprint(count, " drained Nodes"), func() error {
		nodes = slices.DeleteFunc(slices.Clone(c.nodes), func(name string) bool {
			labels := c.node(name).Labels
			return labels[patchLabel] != level || labels[levelLabel] == level
		})
		if len(nodes) != count {
			return fmt.Errorf("they are %v", nodes)
		}
		return nil
	})
	for _, pod := range c.pods(testNamespace, "app in (web, batch)") {
		if slices.Contains(nodes, pod.Spec.NodeName) {
			c.t.Errorf("the patch may start on %s, which still has the Pod %s", pod.Spec.NodeName, pod.Name)
		}
	}
	return nodes
}
