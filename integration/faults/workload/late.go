package workload

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/faults/checker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
)

// ReleaseUnderEviction releases a drain while one of its evictions waits for a worker, and thaws the
// workers once it is too late for that. Call it before the actors first run.
func (w *Workload) ReleaseUnderEviction(ctx context.Context, freeze func() (thaw func())) error {
	// The Node's pinned Pod keeps the drain from finishing.
	node, c := fixture.Node(zoneB[0]), w.pool.claims[0]
	if err := errors.Join(w.moveDrain(ctx, nil), w.plane.Get(ctx, node)); err != nil {
		return err
	}
	if err := w.await(ctx, "a drain to be stored", func() error { return w.claimInPool(ctx, c, node.Name, true) }); err != nil {
		return err
	}
	if err := w.awaitNoPodOf(ctx, webApp, node.Name); err != nil {
		return err
	}

	defer freeze()()
	if err := w.queueEviction(ctx, newPod("late", strayApp, "ReplicaSet", *node)); err != nil {
		return err
	}
	if err := w.await(ctx, "a release to be stored", func() error { return w.release(ctx, w.poolDoor(), c) }); err != nil {
		return err
	}
	time.Sleep(checker.TooLate)
	return nil
}

// queueEviction creates a Pod on a Node that is being drained, and returns once its eviction is on the work queue.
func (w *Workload) queueEviction(ctx context.Context, pod *corev1.Pod) error {
	conn := w.fleet.options.JetStream.Conn()
	evictions, err := conn.SubscribeSync("labelsync.work.*._pod.*")
	if err != nil {
		return err
	}
	defer func() { _ = evictions.Unsubscribe() }()
	if err := errors.Join(conn.Flush(), w.plane.Create(ctx, pod)); err != nil {
		return err
	}
	return w.await(ctx, "an eviction to be queued", func() (err error) {
		var message *nats.Msg
		if message, err = evictions.NextMsg(time.Second); err == nil && !strings.HasSuffix(message.Subject, string(pod.UID)) {
			return fmt.Errorf("the latest is %s", message.Subject)
		}
		return err
	})
}
