package e2e_test

import (
	"fmt"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/pkg/api"
)

const jobNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: system-upgrade}}"

// patchJob is a Job for a Node, as system-upgrade-controller labels it.
func patchJob(level, node, runsOn, command string) string {
	return fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata:
  name: %[1]s-%[2]s
  namespace: system-upgrade
  labels: {upgrade.cattle.io/plan: patch, upgrade.cattle.io/version: %[1]s, upgrade.cattle.io/node: %[2]s}
spec:
  backoffLimit: 0
  template:
    spec:
      nodeName: %[3]s
      restartPolicy: Never
      containers: [{name: patch, image: "busybox:stable", command: [%[4]q]}]
`, level, node, runsOn, command)
}

func jobSetsPatchLevel(c *cluster) {
	c.needInstalled()
	patched, failed := c.nodes[0], c.nodes[1]
	removeRule := c.apply(c.readFile("deploy/recipes/rules/patch-level.yaml"))
	defer c.apply(jobNamespace)()
	c.apply(patchJob("v1", failed, failed, "false"))
	c.kubectl("wait", "--namespace", "system-upgrade", "--for", "condition=Failed", "--timeout", "2m", "job/v1-"+failed)
	c.apply(patchJob("v1", patched, patched, "true"))

	c.waitNode(patched, is.Labelled(levelLabel, "v1"))
	c.checkNode(failed, is.NotLabelled(levelLabel))
	removeRule()
	c.waitNode(patched, is.NotLabelled(levelLabel))
}

// commandsFromOutside uses the commands that need NATS, with no port-forward and no password.
func commandsFromOutside(c *cluster) {
	c.needInstalled()
	node := c.nodes[0]
	c.labelsync("claim", "set", "typed", "--node", node, "--label", "example.com/typed=true", "--wait")
	c.checkNode(node, labelledBy("typed"))
	c.waitSays("history "+node, "example.com/typed")
	c.labelsync("claim", "release", "typed", "--wait")
	c.waitNode(node, notLabelledBy("typed"))
	c.waitSays("doctor", "none of 9 Pods is Pending")
}

func workersToZero(c *cluster) {
	c.needInstalled()
	node := c.nodes[0]
	sender := c.senderOn(node, ops)
	scale := func(replicas int) {
		c.upgrade([]string{"--set", fmt.Sprint("worker.replicas=", replicas)})
		c.waitPods(namespace, component("worker"), replicas)
	}

	scale(0)
	sender.label(node, "queued")
	c.waitSays("explain "+node, "example.com/queued")
	c.checkNode(node, notLabelledBy("queued"))
	scale(2)
	c.waitNode(node, labelledBy("queued"))

	sender.end("queued")
	c.waitNode(node, notLabelledBy("queued"))
}

// bystander is a Pod that tolerates nothing, on a Node.
const bystander = `
apiVersion: v1
kind: Pod
metadata: {name: bystander, namespace: e2e, labels: {app: bystander}}
spec:
  nodeName: %s
  terminationGracePeriodSeconds: 1
  containers: [{name: main, image: "busybox:stable", command: [sleep, inf]}]
`

func nodeAgent(c *cluster) {
	const taint = "example.com/gpu-broken:NoExecute"
	c.needInstalled()
	node := c.nodes[2]
	defer c.apply(c.readFile("deploy/recipes/node-agent/agent.yaml"))()
	c.apply(fmt.Sprintf(bystander, node))
	c.podOn(node, testNamespace, "app=bystander")
	agent := c.podOn(node, "gpu-system", "app=agent")

	c.kubectl("exec", "--namespace", "gpu-system", agent, "--", "touch", "/tmp/broken")
	c.waitNode(node, is.Tainted(taint))
	c.waitPods(testNamespace, "app=bystander", 0)
	harness.Eventually(c.t, "labelsync's own Pods to leave "+node, func() error {
		for _, pod := range c.pods(namespace, ownPods) {
			if pod.Spec.NodeName == node {
				return fmt.Errorf("%s is there", pod.Name)
			}
		}
		return nil
	})

	// A second Node would cost NATS its quorum, and then nothing could be released.
	other := c.nodes[1]
	sender := c.senderOn(c.nodes[0], ops)
	sender.set(api.Claim{Name: "second", Node: api.ClaimTarget{Name: other}, Taints: []api.ClaimTaint{{Key: "example.com/second", Effect: "NoExecute"}}})
	c.waitSays("status", "too few nats Pods", other)
	c.checkNode(other, is.NotTainted("example.com/second"))
	sender.end("second")

	// Only the same Pod has the file.
	c.kubectl("exec", "--namespace", "gpu-system", agent, "--", "rm", "/tmp/broken")
	c.waitNode(node, is.NotTainted(taint))
	c.waitPods(namespace, ownPods, podCount)
}
