package workload

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/faults/checker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
)

const foreignKey = "example.com/foreign"

// changeNode acts as a kubelet or as a rival writer. Every other time it first
// gives labelsync a reason to write, so that the two race.
func (w *Workload) changeNode(ctx context.Context, dice *rand.Rand) error {
	place, roll, value := dice.IntN(len(w.names)), dice.IntN(12), w.nextValue()
	name, race, full, lead := w.names[place], dice.IntN(2) == 0, dice.IntN(2) == 0, time.Duration(dice.IntN(40))*time.Millisecond
	defer w.lockNode(name)()
	if !w.exists(name) {
		return w.register(ctx, name)
	}
	if race {
		if err := w.editMachine(ctx, name, full); err != nil {
			return err
		}
		time.Sleep(lead)
	}
	switch {
	case roll < 3 && place >= stableNodes:
		if err := w.deleteNode(ctx, name); err != nil || roll > 0 {
			return err
		}
		return w.register(ctx, name)
	case roll < 6:
		return w.editNode(ctx, name, func(node *corev1.Node) { toggleForeign(node, value) })
	case roll < 8:
		return w.editNode(ctx, name, func(node *corev1.Node) { undo(node, int(lead.Milliseconds())) })
	case roll < 9:
		return w.editNode(ctx, name, forgeManagedFields)
	default:
		return w.editNode(ctx, name, func(node *corev1.Node) { heartbeat(node, roll == 9) }, "status")
	}
}

// Doomed is the first Node that is not stable.
const Doomed = "node-08"

// DeleteUnderWrite gives labelsync a reason to write to Doomed, and deletes that
// Node once underWay returns. Call it before the actors first run.
func (w *Workload) DeleteUnderWrite(ctx context.Context, underWay func()) error {
	if err := w.editMachine(ctx, Doomed, true); err != nil {
		return err
	}
	underWay()
	return w.deleteNode(ctx, Doomed)
}

func (w *Workload) lockNode(name string) (unlock func()) {
	lock := &w.machines[name].nodeMu
	lock.Lock()
	return lock.Unlock
}

func (w *Workload) exists(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, exists := w.stamps[name]
	return exists
}

// stamp marks a version as not labelsync's. Each attempt at a write needs a new one.
func (w *Workload) stamp(node *corev1.Node) {
	stamp := int(w.fleet.serial.Add(1))
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, checker.Stamp, strconv.Itoa(stamp))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stamps[node.Name] = stamp
}

func (w *Workload) register(ctx context.Context, name string) error {
	node := fixture.GatedNode(name, startupTaint)
	w.stamp(node)
	return insist(ctx, "the registration of "+name, func() error {
		if err := w.plane.Create(ctx, node); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil
	})
}

func (w *Workload) deleteNode(ctx context.Context, name string) error {
	w.mu.Lock()
	delete(w.stamps, name)
	w.mu.Unlock()
	return insist(ctx, "the deletion of "+name, func() error { return unlessNotFound(w.plane.Delete(ctx, fixture.Node(name))) })
}

func (w *Workload) editNode(ctx context.Context, name string, change func(*corev1.Node), subresource ...string) error {
	node := fixture.Node(name)
	return insist(ctx, "an edit of "+name, func() error {
		return w.plane.Edit(ctx, node, func() {
			change(node)
			w.stamp(node)
		}, subresource...)
	})
}

func dropTaint(node *corev1.Node, key string) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

// toggleForeign adds or removes a label and a taint of the rival's own, and lifts the once-only taint.
func toggleForeign(node *corev1.Node, value string) {
	dropTaint(node, fixture.Taint(onceTaint).Key)
	// A labelsync that brought the taint back is for the checker to report, and must not stall this actor.
	dropTaint(node, foreignKey)
	if _, has := node.Labels[foreignKey]; has {
		delete(node.Labels, foreignKey)
		return
	}
	node.Labels[foreignKey] = value
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: foreignKey, Value: value, Effect: corev1.TaintEffectNoExecute, TimeAdded: new(metav1.Now())})
}

// undo removes or overwrites one label or taint that a Machine, rule or claim put there.
func undo(node *corev1.Node, choice int) {
	entries := checker.EntriesOf(node)
	ours := slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(key string) bool {
		return key != "label:"+machineLabel && key != standing.Shared && !strings.Contains(key, machineTaint) && !strings.Contains(key, "/rule-") && !strings.Contains(key, "/claim-")
	})
	// While a gate is shut, a missing label must mean that labelsync has not set it.
	if _, gated := entries["taint:"+startupTaint]; gated || len(ours) == 0 {
		return
	}
	switch parts := strings.Split(ours[choice/2%len(ours)], ":"); {
	case parts[0] == "taint":
		dropTaint(node, parts[1])
	case choice%2 == 0:
		delete(node.Labels, parts[1])
	default:
		node.Labels[parts[1]] = "drifted"
	}
}

// forgeManagedFields says that labelsync owns what it does not, as a kubelet could.
func forgeManagedFields(node *corev1.Node) {
	node.ManagedFields = []metav1.ManagedFieldsEntry{{
		Manager: "labelsync", Operation: metav1.ManagedFieldsOperationApply, APIVersion: "v1", FieldsType: "FieldsV1",
		FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{"f:kubernetes.io/hostname":{},"f:` + foreignKey + `":{}}},"f:spec":{"f:taints":{}}}`),
	}}
}

func heartbeat(node *corev1.Node, isSick bool) {
	node.Status.Conditions = []corev1.NodeCondition{fixture.Condition(started, corev1.ConditionTrue)}
	if isSick {
		node.Status.Conditions = append(node.Status.Conditions, fixture.Condition(sick, corev1.ConditionTrue))
	}
}
