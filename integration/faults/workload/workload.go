// Package workload keeps changing the Machines, rules, claims and Nodes of small
// clusters, and tells a checker what it asked for. A seed fixes each actor's
// choices; how they interleave is up to the machine.
package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/integration/faults/checker"
	"github.com/labelsync/labelsync/integration/harness/await"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

const (
	nodeCount = 16
	// The first Nodes never register again: a Node that joins is exempt from budgets.
	stableNodes = 8
	// probeNode is left alone by the actors.
	probeNode = "probe"
)

// Cluster is a cluster that has no Nodes yet.
type Cluster struct {
	// Name is that of its Cluster object, which is in fixture.Namespace. In a fleet,
	// that object has the name in ClusterLabel too.
	Name  string
	Plane *kube.ControlPlane
}

// ClusterLabel is what rules pick a fleet's Clusters by.
const ClusterLabel = "example.com/cluster"

// Workload is one cluster's objects and the actors that change them.
type Workload struct {
	Checker *checker.Checker

	fleet *Fleet
	name  string
	// cluster is how claims and commands name it. It is empty outside a fleet.
	cluster  string
	plane    *kube.ControlPlane
	names    []string
	machines map[string]*machine
	rules    []*rule
	claims   []*claim
	probe    *claim
	released releasedClaim
	// locked are the Nodes that were given lockLabel, oldest first. Only one actor uses it.
	locked   []string
	operator operator
	pool     pool
	// running are the pool's Pods, and ticked is its latest heartbeat. Only one actor uses them.
	running map[types.UID]*corev1.Pod
	ticked  time.Time

	mu sync.Mutex
	// stamps holds the latest stamp of each Node that exists.
	stamps map[string]int
}

func newWorkload(fleet *Fleet, cluster Cluster) *Workload {
	w := &Workload{Checker: checker.New(standing), fleet: fleet, name: cluster.Name, plane: cluster.Plane, machines: map[string]*machine{}, stamps: map[string]int{}}
	if len(fleet.options.Clusters) > 1 {
		w.cluster = fixture.Namespace + "/" + cluster.Name
	}
	for i := range nodeCount {
		w.names = append(w.names, fmt.Sprintf("node-%02d", i))
	}
	for _, act := range []func(context.Context, *rand.Rand) error{w.changeMachine, w.changeRule, w.changeClaim, w.changeNode, w.changeNode, w.spoil} {
		fleet.addActor(1, act)
	}
	// Each of its actions starts a process or two.
	fleet.addActor(8, w.operate)
	fleet.addActor(3, w.maintain)
	fleet.addActor(3, w.churnPods)
	return w
}

func (w *Workload) create(ctx context.Context) error {
	if err := w.Checker.Follow(ctx, w.plane.Client.CoreV1().Nodes()); err != nil {
		return err
	}
	w.declareClaims()
	if err := w.createRules(ctx); err != nil {
		return err
	}
	for _, name := range append([]string{probeNode, contestedNode, forgingNode, restoredNode, loopingNode}, w.names...) {
		if err := w.createMachine(ctx, name); err != nil {
			return err
		}
		if err := w.register(ctx, name); err != nil {
			return err
		}
	}
	return w.quarantine(ctx)
}

func (w *Workload) converge(ctx context.Context) error {
	if err := w.liftLocks(ctx, 0); err != nil {
		return err
	}
	if err := w.standDown(ctx); err != nil {
		return err
	}
	for _, door := range w.fleet.options.Doors {
		if _, err := w.land(ctx, door, w.probe); err != nil {
			return err
		}
	}
	if err := w.convergePool(ctx); err != nil {
		return err
	}
	return w.await(ctx, "the Nodes to converge", func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.Checker.Converged(w.stamps)
	})
}

func (w *Workload) await(ctx context.Context, what string, check func() error) error {
	return await.Until(ctx, what+" in the cluster "+w.name, func() error {
		unmet := check()
		if err := w.Checker.Err(); err != nil {
			return await.Hopeless(err)
		}
		return unmet
	})
}

func (w *Workload) nextValue() string { return fmt.Sprint(w.fleet.serial.Add(1)) }

// insist repeats a request until the API server takes it. No request has a
// timeout, as one that was given up on could land after its successor.
func insist(ctx context.Context, what string, request func() error) error {
	return await.Until(ctx, what, func() error {
		if err := request(); err != nil {
			return fmt.Errorf("%s", err.Error()) // The harness marks an unreachable server as hopeless.
		}
		return nil
	})
}

func pick[T any](dice *rand.Rand, items []T) T { return items[dice.IntN(len(items))] }
