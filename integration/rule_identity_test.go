package integration

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// On GCE and k3s the providerID follows from the name, so a new VM has that of the old one.
func TestARecreatedVMDoesNotCountTheOldOnesPodsAndJobs(t *testing.T) {
	t.Parallel()
	const starting = "example.com/starting:NoSchedule"
	env := harness.New(t)
	register := func(name, systemUUID, machineID string) *corev1.Node {
		node := fixture.Node(name, starting)
		node.Status.NodeInfo = corev1.NodeSystemInfo{SystemUUID: systemUUID, MachineID: machineID}
		env.Create(node)
		return node
	}
	// reportIDs rewrites the IDs with the Node's own credentials, and returns once a plan has seen that.
	reportIDs := func(name, id string) {
		patch := `{"status":{"nodeInfo":{"systemUUID":"` + id + `","machineID":"` + id + `"}}}`
		_, err := env.ClientFor(kube.Kubelet(name)).CoreV1().Nodes().Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
		harness.Must(t, err)
		env.WaitNode(name, is.Labelled("uuid", id))
	}
	applyNodeGate(env, "agent", "nodeSelector: {}, taint: {key: example.com/starting}, until: [{podReady: {namespace: default, selector: {}}}]")
	applyNodeRule(env, "job", "nodeSelector: {}, when: [{jobSucceeded: {namespace: default, selector: {}}}], labels: {job: done}")
	applyNodeRule(env, "csi", "nodeSelector: {}, when: [{csiDriver: disk}], labels: {csi: there}")
	applyNodeRule(env, "uuid", "nodeSelector: {}, labelsFrom: {uuid: node.status.nodeInfo.systemUUID}")
	counted := is.All(is.NotTainted(starting), is.Labelled("job", "done"), is.Labelled("csi", "there"))
	notCounted := is.All(is.Tainted(starting), is.NotLabelled("job"), is.NotLabelled("csi"))

	cases := map[string]struct {
		systemUUID, machineID string
		want                  is.Check
	}{
		"same":        {"OLD", "old", counted},
		"silent":      {"", "", counted},
		"recreated":   {"new", "new", notCounted},
		"cloned":      {"new", "old", notCounted},
		"reinstalled": {"old", "new", notCounted},
	}
	for name := range cases {
		node, job := register(name, "old", "old"), upgradeJob(name, "1", batchv1.JobComplete, 0)
		job.Namespace = "default"
		env.Create(job, agentPod("default", "agent", name, corev1.ConditionTrue), &storagev1.CSINode{
			ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: name, UID: node.UID}}},
			Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: "disk", NodeID: name}}},
		})
	}
	env.StartSync()
	terminal{t, env}.run(0, "claim", "set", "c", "--node", "recreated", "--cordon", "--wait", "--timeout", "2m")
	for name := range cases {
		env.WaitNode(name, counted)
	}

	waitNextSecond(t)
	for name, c := range cases {
		env.Delete(fixture.Node(name))
		register(name, c.systemUUID, c.machineID)
	}
	for name, c := range cases {
		if err := c.want(env.WaitNode(name, is.Labelled("uuid", c.systemUUID))); err != nil {
			t.Errorf("Node %s: %v", name, err)
		}
	}
	env.WaitNode("recreated", is.Cordoned(true))

	t.Log("a Node that rewrites its IDs afterwards gains and loses nothing")
	reportIDs("recreated", "old")
	env.CheckNode("recreated", notCounted)
	reportIDs("same", "new")
	env.CheckNode("same", counted)

	t.Log("nor does the new VM inherit anything by registering a second time")
	env.Delete(fixture.Node("cloned"))
	register("cloned", "new", "old")
	env.WaitNode("cloned", is.Labelled("uuid", "new"))
	env.CheckNode("cloned", notCounted)
}
