package integration

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/binaries"
	"github.com/labelsync/labelsync/integration/harness/broker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

type doctorFinding struct{ Check, Verdict, Message, Fix string }

func (c terminal) findings(check string, args ...string) (found []doctorFinding) {
	c.t.Helper()
	p := c.try(atTerminal(append([]string{"doctor", "-o", "json"}, args...)...))
	for _, finding := range printedJSON[struct{ Findings []doctorFinding }](p).Findings {
		if finding.Check == check {
			found = append(found, finding)
		}
	}
	c.t.Logf("%+v", found)
	return found
}

// paste runs a line that a command printed in a shell, as the administrator.
func (c terminal) paste(line string) {
	c.t.Helper()
	kubectl, err := binaries.Kubectl.Path(c.t.Context())
	harness.Must(c.t, err)
	labelsync, err := c.env.Install.Command(c.t.Context(), atTerminal())
	harness.Must(c.t, err)
	shell := exec.CommandContext(c.t.Context(), "/bin/sh", "-c", line)
	shell.Env = labelsync.Env
	shell.Env = append(shell.Env, "PATH="+filepath.Dir(kubectl)+":"+filepath.Dir(labelsync.Path))
	if output, err := shell.CombinedOutput(); err != nil {
		c.t.Fatalf("%s: %v\n%s", line, err, output)
	}
}

const nodePoolCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nodepools.karpenter.sh}
spec:
  group: karpenter.sh
  names: {kind: NodePool, plural: nodepools}
  scope: Cluster
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

// It has a cluster of its own, as a borrowed one keeps its volumes.
func TestDoctorAndCleanupKnowTheNeighbours(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(harness.NewPrivateCluster(t, harness.CRDs(t, "v1beta2")...), harness.StartNATS(t, broker.Config{}))
	cli := terminal{t, env}
	harness.Must(t, env.Plane.EnsureNamespace(t.Context(), chartNamespace))
	env.Apply(nodePoolCRD)
	for _, name := range []string{"a", "b"} {
		env.Create(fixture.Node(name))
		env.EditNode(name, func(node *corev1.Node) {
			node.Spec.Taints = []corev1.Taint{fixture.Taint("example.com/starting:NoSchedule")}
		})
	}
	gate := applyNodeGate(env, "agent", "nodeSelector: {}, taint: {key: example.com/starting}")

	t.Log("no watcher has run, as every Node is gated")
	watcherPod := chartPod("labelsync-watcher-x", "watcher", "")
	watcherPod.Spec.Tolerations = []corev1.Toleration{{Key: "example.com/known", Operator: corev1.TolerationOpExists}}
	env.Create(watcherPod)
	cli.run(1, "doctor").shows("problem pods Pending: labelsync-watcher-x: every Node is closed to it; a has the taint example.com/starting:NoSchedule, which gate/agent lifts",
		"fix: helm upgrade labelsync deploy/chart --namespace by-chart --reuse-values --set 'gateTaints={example.com/known,example.com/starting}'")
	env.Delete(watcherPod)

	t.Log("a claim evicts the NATS server whose volume is on b")
	watcher, _ := env.StartSync()
	cli.run(0, "claim", "set", "disk", "--node", "b", "--taint", "example.com/disk:NoExecute", "--wait")
	env.WaitNode("a", is.NotTainted("example.com/starting"))
	env.WaitNode("b", is.NotTainted("example.com/starting"))
	watcher.Stop()
	publishAsChart(t, env, "labelsync-watcher-x", strings.NewReplacer())
	natsPod := chartPod("labelsync-nats-0", "nats", "")
	natsPod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data-labelsync-nats-0"}}}}
	env.Create(natsPod, chartPod("labelsync-nats-1", "nats", "a"))
	env.Create(localVolume("data-labelsync-nats-0", "b")...)
	found := cli.findings("pods", "-n", chartNamespace)
	if len(found) != 1 || found[0].Verdict != "problem" || !strings.Contains(found[0].Message, "labelsync has shut itself out") ||
		!strings.Contains(found[0].Message, "its volume is on b, which has the taint example.com/disk:NoExecute of sender/operator (claim disk)") {
		t.Fatalf("the findings are %+v", found)
	}
	cli.paste(found[0].Fix)
	env.CheckNode("b", is.NotTainted("example.com/disk"))

	t.Log("the autoscalers' findings go once their lines are pasted")
	env.Apply(ruleRecipe(t, "until-healthy"))
	env.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: scaler, namespace: kube-system}, spec: {selector: {matchLabels: {app: scaler}},
  template: {metadata: {labels: {app: scaler}}, spec: {containers: [{name: main, image: "registry.example.com/cluster-autoscaler:v1", command: [./cluster-autoscaler]}]}}}}`)
	cli.paste(`kubectl wait --for condition=Established crd/nodepools.karpenter.sh && echo '{"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "batch"},
  "spec": {"template": {"spec": {"taints": [{"key": "example.com/starting", "effect": "NoSchedule"}]}}}}' | kubectl create -f -`)
	if found = cli.findings("autoscalers", "-n", install.Namespace); len(found) != 3 {
		t.Fatalf("the findings are %+v, want a startup taint, a status taint and the NodePool", found)
	}
	for _, finding := range found {
		cli.paste(finding.Fix)
	}
	if found = cli.findings("autoscalers", "-n", install.Namespace); len(found) != 1 || found[0].Verdict != "ok" {
		t.Errorf("after the fixes, the findings are %+v", found)
	}

	t.Log("cleanup names what a new installation would take up, also when it is run again")
	env.Delete(leaseIn(chartNamespace))
	cli.run(0, "cleanup", "--added", "--yes").shows("for stream in labelsync-in ", "kubectl delete nodegates.labelsync.io "+gate.GetName())
	again := cli.run(0, "cleanup", "--added", "--yes", "-o", "json").shows("kubectl delete pvc --namespace by-chart data-labelsync-nats-0")
	for _, left := range printedJSON[struct{ Left []struct{ Command string } }](again).Left {
		// No controller takes the volume's finalizer off.
		cli.paste(left.Command + " --wait=false")
	}
	cli.run(0, "cleanup", "--added", "--yes").lacks("This is left")
}

func leaseIn(namespace string) kube.Object {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "labelsync-watcher"}}
}

func localVolume(name, node string) []kube.Object {
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("2Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	return []kube.Object{
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes, PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
			}}}},
		}},
		&corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: chartNamespace, Name: name, Labels: chartLabels("nats")},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
		},
	}
}

func TestCleanupAddedLeavesPoolsAndAdoptedEntries(t *testing.T) {
	t.Parallel()
	const pool, rack, ours = "node.cluster.x-k8s.io/pool", "example.com/rack", "example.com/ours"
	env := harness.New(t)
	cli := terminal{t, env}
	node := fixture.Node("n")
	node.Labels[rack] = "7"
	env.Create(node, fixture.Machine("n", fixture.Labels{pool: "gpu"}))
	env.Apply(cli.run(0, "export", "--prefix", "example.com/").Stdout)
	env.Apply(ruleYAML("ours", `nodeSelector: {}, labels: {example.com/ours: a, node.cluster.x-k8s.io/pool: gpu}, taints: [{key: example.com/dedicated, value: batch, effect: NoSchedule}]`))
	watcher, _ := env.StartSync()
	env.WaitNode("n", is.Labelled(pool, "gpu"), is.Labelled(ours, "a"))
	env.Settle()
	watcher.Stop()

	cli.run(1, "cleanup", "--added", "--keep").shows("choose one of")
	cli.run(0, "cleanup", "--added").shows("remove label "+ours, "These stay", "label "+rack, "cleanup --added --yes").lacks("remove label "+rack, "remove label "+pool)
	cli.run(0, "cleanup", "--remove", "--added", "--yes")
	env.CheckNode("n", is.Labelled(pool, "gpu"), is.Labelled(rack, "7"), is.NotLabelled(ours), is.NotTainted(ourTaint), hasNoTrace)
}
