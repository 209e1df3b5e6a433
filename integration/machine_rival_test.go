package integration

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// syncAsClusterAPI does one pass as Cluster API's controller would: it heeds no
// field manager, and removes what its own annotations list and the Machine lacks.
func syncAsClusterAPI(env *harness.Env, machine *clusterv1.Machine) *corev1.Node {
	return env.EditNode(machine.Name, func(node *corev1.Node) {
		before := node.DeepCopy()
		labels := maps.Clone(machine.Labels)
		maps.DeleteFunc(labels, func(key, _ string) bool { return !strings.HasPrefix(key, "node.cluster.x-k8s.io/") })
		for key := range strings.SplitSeq(node.Annotations[clusterv1.LabelsFromMachineAnnotation], ",") {
			delete(node.Labels, key)
		}
		maps.Copy(node.Labels, labels)
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, clusterv1.MachineAnnotation, machine.Name)
		node.Annotations[clusterv1.ClusterNameAnnotation] = machine.Spec.ClusterName
		node.Annotations[clusterv1.ClusterNamespaceAnnotation] = machine.Namespace
		propagateTaintsAsClusterAPI(node, machine)
		// Its list of labels is written only along with another change.
		if !equality.Semantic.DeepEqual(before, node) {
			node.Annotations[clusterv1.LabelsFromMachineAnnotation] = strings.Join(slices.Sorted(maps.Keys(labels)), ",")
		}
	})
}

// propagateTaintsAsClusterAPI lists the Always taints in an annotation, and adds
// the OnInitialization ones to a Node that lacks that annotation.
func propagateTaintsAsClusterAPI(node *corev1.Node, machine *clusterv1.Machine) {
	listed, initialized := node.Annotations[clusterv1.TaintsFromMachineAnnotation]
	unwanted := append(strings.Split(listed, ","), fixture.Uninitialized)
	var always []string
	for _, taint := range machine.Spec.Taints {
		id := taint.Key + ":" + string(taint.Effect)
		unwanted = slices.DeleteFunc(unwanted, func(other string) bool { return other == id })
		if taint.Propagation == clusterv1.MachineTaintPropagationAlways {
			always = append(always, id)
		} else if initialized {
			continue
		}
		wanted := corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect}
		if i := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&wanted) }); i >= 0 {
			node.Spec.Taints[i].Value = wanted.Value
		} else {
			node.Spec.Taints = append(node.Spec.Taints, wanted)
		}
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(unwanted, t.Key+":"+string(t.Effect)) })
	node.Annotations[clusterv1.TaintsFromMachineAnnotation] = strings.Join(always, ",")
}

func TestAOnceOnlyTaintComesOnceBesideClusterAPI(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	const once = "once:NoSchedule"
	env.StartSync()
	for name, clusterAPIFirst := range map[string]bool{"labelsync-first": false, "cluster-api-first": true} {
		machine := fixture.Machine(name, fixture.Labels{machinePool: "a"}, "always:NoSchedule")
		machine.Spec.Taints = append(machine.Spec.Taints, fixture.OnInitialization(once))
		env.Create(fixture.GatedNode(name))
		if clusterAPIFirst {
			syncAsClusterAPI(env, machine)
			env.EditNode(name, withoutTaint(once))
			env.Create(machine)
		} else {
			env.Create(machine)
			env.WaitNode(name, is.Ungated(), is.Tainted(once))
			env.EditNode(name, withoutTaint(once))
		}
		lifted := env.Node(name)
		env.Settle()
		visited := syncAsClusterAPI(env, machine)
		env.Settle()
		env.CheckUnchanged(visited)
		env.CheckAlways(lifted, is.NotTainted(once), is.Tainted("always:NoSchedule"))
		env.CheckNode(name, is.Annotated(clusterv1.TaintsFromMachineAnnotation, "always:NoSchedule"))
	}
}

func TestMachineSyncBesideClusterAPI(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	const extra = "node.cluster.x-k8s.io/extra"
	machine := fixture.Machine("n", fixture.Labels{machinePool: "a", extra: "x"}, "t:NoSchedule")
	env.Create(machine, fixture.GatedNode("n"))
	syncAsClusterAPI(env, machine)
	env.StartSync()
	liveReads := kube.Match{Verb: "get", Resource: "machines"}
	checkQuiet := func(reads int) {
		t.Helper()
		env.Settle()
		settled := env.Node("n")
		syncAsClusterAPI(env, machine)
		env.Settle()
		env.CheckUnchanged(settled)
		if got := env.WaitRequests(liveReads, reads); len(got) != reads {
			t.Errorf("the Machine was read afresh %d times so far, want %d", len(got), reads)
		}
	}
	checkQuiet(0)

	t.Log("labelsync is first: an edit costs no read")
	env.Edit(machine, func() { machine.Labels[machinePool] = "b" })
	env.WaitNode("n", is.Labelled(machinePool, "b"))
	checkQuiet(0)

	t.Log("Cluster API is first, while labelsync's cache is behind")
	watches := kube.Match{Verb: "watch", Resource: "machines"}
	lag := env.Proxy.Hold(watches)
	env.Proxy.CutWatches(watches)
	env.WaitCaught(lag, 1)
	env.Edit(machine, func() { machine.Labels[machinePool] = "c" })
	env.Edit(machine, func() {
		machine.Labels[machinePool], machine.Spec.Taints = "d", nil
		delete(machine.Labels, extra)
	})
	ahead := syncAsClusterAPI(env, machine)
	env.WaitNode("n", func(node *corev1.Node) error {
		if strings.Contains(node.Annotations["labelsync.io/record.labelsync"], extra) {
			return errors.New("the record still has the dropped label")
		}
		return nil
	})
	lag.End()
	checkQuiet(1)
	env.CheckAlways(ahead, is.Labelled(machinePool, "d"), is.NotLabelled(extra), is.NotTainted("t"))

	t.Log("real drift is repaired after one read")
	env.EditNode("n", func(n *corev1.Node) { n.Labels[machinePool] = "by-hand" })
	env.WaitNode("n", is.Labelled(machinePool, "d"), is.Annotated(clusterv1.LabelsFromMachineAnnotation, machinePool))
	checkQuiet(2)
	if fights := env.Reports("n", "Fight"); len(fights) > 0 {
		t.Errorf("a fight was reported: %v", fights)
	}
}
