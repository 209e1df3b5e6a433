package workload

import (
	"context"
	"math/rand/v2"
	"sync"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/labelsync/labelsync/integration/faults/checker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
)

const (
	machineLabel      = "node.cluster.x-k8s.io/serial"
	machineAnnotation = "node.cluster.x-k8s.io/note"
	machineTaint      = "example.com/machine"
	onceTaint         = "example.com/once:NoSchedule"
)

type machine struct {
	// mu keeps the steps in the order in which the API server gets them.
	mu sync.Mutex
	// nodeMu lets one actor at a time change its Node.
	nodeMu sync.Mutex
	source *checker.Source
}

func (w *Workload) createMachine(ctx context.Context, name string) error {
	w.machines[name] = &machine{source: w.Checker.Source("the Machine", []string{name},
		"label:"+machineLabel, "annotation:"+machineAnnotation, "taint:"+machineTaint+":NoSchedule")}
	w.Checker.Share(w.machines[name].source, "annotation:"+machineAnnotation, machineRank)
	object := w.machineObject(name)
	defer w.machines[name].source.Propose(shapeMachine(object, name, w.nextValue(), false))()
	return w.fleet.options.Management.Create(ctx, object)
}

func (w *Workload) machineObject(node string) *clusterv1.Machine {
	object := fixture.Machine(node, nil)
	object.Name, object.Spec.ClusterName, object.Labels[clusterv1.ClusterNameLabel] = w.name+"-"+node, w.name, w.name
	return object
}

// shapeMachine gives a Machine its next state, and returns what that means for its Node.
func shapeMachine(object *clusterv1.Machine, node, value string, full bool) checker.Wish {
	entries := checker.Entries{"label:" + machineLabel: value}
	object.Labels[machineLabel], object.Annotations = value, nil
	object.Spec.Taints = []clusterv1.MachineTaint{fixture.OnInitialization(onceTaint)}
	if full {
		object.Annotations = map[string]string{machineAnnotation: value}
		object.Spec.Taints = append(object.Spec.Taints, fixture.Always(machineTaint+"="+value+":NoSchedule"), fixture.Always(sharedTaint+"="+value+":NoSchedule"))
		entries["annotation:"+machineAnnotation], entries["taint:"+machineTaint+":NoSchedule"] = value, value
	}
	return checker.Wish{Nodes: []string{node}, Entries: entries}
}

func (w *Workload) changeMachine(ctx context.Context, dice *rand.Rand) error {
	return w.editMachine(ctx, pick(dice, w.names), dice.IntN(2) == 0)
}

func (w *Workload) editMachine(ctx context.Context, name string, full bool) error {
	m := w.machines[name]
	m.mu.Lock()
	defer m.mu.Unlock()
	object, value := w.machineObject(name), w.nextValue()
	defer m.source.Propose(shapeMachine(object, name, value, full))()
	return insist(ctx, "an edit of the Machine "+name, func() error {
		return w.fleet.options.Management.Edit(ctx, object, func() { shapeMachine(object, name, value, full) })
	})
}

// Probe changes a Machine that nothing else touches, and returns once its Node shows that.
func (w *Workload) Probe(ctx context.Context) error {
	if err := w.editMachine(ctx, probeNode, false); err != nil {
		return err
	}
	return w.await(ctx, "a change to land", func() error { return w.Checker.Shows(probeNode, w.machines[probeNode].source) })
}

// outlastWrites lands several changes one after another, and so gives a write that is due time to land.
func (w *Workload) outlastWrites(ctx context.Context) error {
	for range 3 {
		if err := w.Probe(ctx); err != nil {
			return err
		}
	}
	return nil
}
