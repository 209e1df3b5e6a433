package main

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
)

const (
	workerRole = "node-role.kubernetes.io/worker"
	poolLabel  = "node.cluster.x-k8s.io/pool"
)

func nodesJoin(ctx context.Context, s *stage) error {
	machines := []*clusterv1.Machine{
		fixture.Machine("worker-1", fixture.Labels{workerRole: "", poolLabel: "general"}),
		fixture.Machine("worker-2", fixture.Labels{workerRole: "", poolLabel: "general"}),
		fixture.Machine("gpu-1", fixture.Labels{workerRole: "", poolLabel: "gpu"}, "example.com/gpu=true:NoSchedule"),
	}
	say("Three Cluster API Machines have labels, and one has a taint. Their Nodes register bare:")
	for _, machine := range machines {
		if err := s.plane.Create(ctx, machine); err != nil {
			return err
		}
		if err := s.join(ctx, fixture.GatedNode(machine.Name)); err != nil {
			return err
		}
	}

	say("`labelsync all` starts. One write to each Node copies its Machine's entries and lifts the startup taint:")
	if err := s.startLabelsync(ctx); err != nil {
		return err
	}
	for _, machine := range machines {
		if err := s.show(ctx, machine.Name, is.Ungated(), is.Labelled(poolLabel, machine.Labels[poolLabel])); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) join(ctx context.Context, node *corev1.Node) error {
	if err := s.register(ctx, node); err != nil {
		return err
	}
	printNode(node)
	return nil
}

// register makes a ready Node, standing in for the kubelet and the node controller.
func (s *stage) register(ctx context.Context, node *corev1.Node) error {
	node.Status.Conditions = append(node.Status.Conditions, fixture.Condition(corev1.NodeReady, corev1.ConditionTrue))
	if err := s.plane.Create(ctx, node); err != nil {
		return err
	}
	return s.plane.Edit(ctx, node, func() {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
	})
}
