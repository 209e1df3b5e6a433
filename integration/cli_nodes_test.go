package integration

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
)

func readyNode(name, pool string, taints ...string) *corev1.Node {
	node := fixture.Node(name, taints...)
	node.Labels["pool"] = pool
	node.Status.Conditions = []corev1.NodeCondition{fixture.Condition(corev1.NodeReady, corev1.ConditionTrue)}
	return node
}

// stageFences gives a-1 a rule's cordon, for which a-2 waits, and has the Node "new" wait for a Pod that fails with that message.
func stageFences(env *harness.Env, podMessage string) {
	env.Create(readyNode("a-1", "a"), readyNode("a-2", "a"), readyNode("b-1", "b"), readyNode("new", "b", "example.com/cni:NoSchedule"), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "cni-x", Labels: map[string]string{"app": "cni"}},
		Spec:       corev1.PodSpec{NodeName: "new", Containers: []corev1.Container{{Name: "agent", Image: "cni"}}},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Name: "agent", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: podMessage}},
		}}},
	})
	env.Apply(`
apiVersion: labelsync.io/v1alpha1
kind: NodeGate
metadata: {name: cni}
spec:
  nodeSelector: {}
  taint: {key: example.com/cni}
  until: [{podReady: {namespace: default, selector: {matchLabels: {app: cni}}}}]
` + ruleYAML("patch", `nodeSelector: {matchLabels: {pool: a}}, when: [{condition: {type: Ready}}], cordon: true, budget: {fence: 1}`))
}

func TestCommandsSayWhoFencedWhichNodes(t *testing.T) {
	t.Parallel()
	const disk = "example.com/disk:NoSchedule"
	env := harness.New(t)
	cli := terminal{t, env}
	stageFences(env, "back-off 5m")
	watcher, worker := env.StartSync()
	env.WaitNode("a-1", is.Cordoned(true))
	cli.run(0, "claim", "set", "disk-7", "--sender", "monitor", "--node", "b-1", "--taint", disk, "--label", "rack=7", "--ttl", "7d", "--note", "DiskFailing", "--wait")

	cli.until([]string{"nodes"}, "a-1 fenced", "cordon rule/patch", "a-2 held", "the fence budget of 1 is used up", "new gated", "gate/cni waiting until a Pod",
		"taint "+disk+" sender/monitor (claim disk-7)", "4 Nodes: 2 fenced, 1 gated, 1 held.")
	cli.run(0, "nodes", "--fenced", "-l", "pool=b").shows("b-1 fenced", "DiskFailing (by admin); until", "(in 6d23h)", "1 of 4 Nodes").lacks("a-1", "new")
	cli.run(0, "nodes", "--source", "rule/patch", "-o", "json").shows(`"name": "a-2", "states": [ "held" ]`).lacks("b-1")
	cli.run(1, "nodes", "-l", "a===b").shows("--selector")
	cli.run(1, "nodes", "--source", "patch").shows("expected rule/NAME")
	cli.until([]string{"status"}, "Fenced: 2 of 4 Nodes", "rule/patch 1 sender/monitor 1")
	cli.until([]string{"status", "-o", "json"}, `"source": "sender/monitor", "class": "fence", "budget": "50%", "allowed": 2, "used": 1`)
	watcher.WaitMetric(1, "labelsync_fenced_nodes", "source=sender/monitor")

	env.WaitReport("b-1", "Fenced", "sender/monitor (claim disk-7)", "labelsync override b-1 --taint "+disk)
	env.EditNode("a-1", func(node *corev1.Node) { node.Spec.Unschedulable = false })
	env.WaitReport("a-1", "Fenced", "rule/patch: cordon: restored")

	cli.run(0, "explain", "-l", "pool=b").shows("Node b-1", "note DiskFailing user admin", "label rack=7 sender/monitor (claim disk-7)", "Node new",
		"default/cni-x is not Ready: the container agent is waiting: CrashLoopBackOff: back-off 5m").lacks("a-1")
	if got := printedJSON[struct{ Nodes []explained }](cli.run(0, "explain", "a-1", "a-2", "-o", "json")); len(got.Nodes) != 2 {
		t.Errorf("got %d explanations, want 2", len(got.Nodes))
	}
	cli.until([]string{"history", "--source", "rule/patch", "--since", "2020-01-01"}, "a-1 add cordon rule/patch check: ", "a-1 restore cordon")
	cli.run(0, "history", "--source", "sender", "--since", "7d").shows("b-1 add taint", "DiskFailing (by admin); event").lacks("a-1")

	for line, want := range map[string]string{
		"claim release --sender monitor d": "disk-7", "claim list --sender m": "monitor", "claim set x --node a-": "a-1 a-2", "explain a-1 b": "b-1",
		"override b-1 --taint ": disk, "override b-1 --label r": "rack", "status --context ": "labelsync", "nodes --source g": "gate/cni",
	} {
		if got := cli.run(0, strings.Split("__complete "+line, " ")...); !strings.HasPrefix(got.text, want+" :4") {
			t.Errorf("%q is completed with %q, want %q", line, got.text, want)
		}
	}

	watcher.Stop()
	worker.Stop()
	env.NATS.Stop()
	cli.run(0, "nodes").shows("b-1 fenced", "sender/monitor (claim disk-7)", "a-2 held", "no watcher is running", "the notes of claims are unknown")
}
