package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/labelsync/labelsync/integration/faults/greedy"
	"github.com/labelsync/labelsync/integration/harness/await"
)

// loopingNode is kept from the other actors.
const loopingNode = "looping"

// Each list has a Node that registers again. Every probe has to land beside the greedy sender.
var (
	crowdedNodes = []string{probeNode, "node-07", "node-10"}
	loopingNodes = []string{loopingNode, "node-11"}
)

// GatewaySettings lower the quotas, as each fault of NATS has all claims read again.
func GatewaySettings() []string {
	return []string{"LABELSYNC_GATEWAY_MAX_CLAIMS=400", fmt.Sprint("LABELSYNC_GATEWAY_MAX_CLAIM_BYTES=", 3<<20)}
}

const greedyRate = 10

// startGreedy takes the sender to each of its limits, in the first cluster.
func (f *Fleet) startGreedy(ctx context.Context) error {
	w := f.Workloads[0]
	f.greedy = &greedy.Sender{
		URL: f.options.GatewayURL, JetStream: f.options.JetStream, Cluster: w.cluster,
		Crowded: crowdedNodes, Looping: loopingNodes, Clients: 5, Backlog: 100,
	}
	for _, limit := range f.greedy.Limits() {
		if err := limit.Reach(ctx); err != nil {
			return fmt.Errorf("reaching the limit %s: %w", limit.Name, err)
		}
	}
	f.addActor(8, f.pressLimit)
	return w.await(ctx, "the greedy sender's entries", func() error { return w.Checker.Crowded(probeNode) })
}

// AwaitDamping returns once the greedy sender's loop stands still while other changes land. A loop
// that is not damped goes on to pass its bound, however slow the machine. Call it while the actors rest.
func (f *Fleet) AwaitDamping(ctx context.Context, terms int) error {
	w := f.Workloads[0]
	return w.await(ctx, "the loop to be damped", func() error {
		before := w.Checker.Counts().Looped
		if err := errors.Join(w.outlastWrites(ctx), w.Checker.Damped(terms)); err != nil {
			return await.Hopeless(err)
		}
		if writes := w.Checker.Counts().Looped - before; writes > 0 {
			return fmt.Errorf("it has had %d more writes", writes)
		}
		return nil
	})
}

// pressLimit is owed nothing, so it ignores all errors. It reaches a limit anew now and then, as the store may have been lost.
func (f *Fleet) pressLimit(ctx context.Context, dice *rand.Rand) error {
	ctx, cancel := context.WithTimeout(ctx, doorTimeout)
	defer cancel()
	limit := pick(dice, f.greedy.Limits())
	_ = pick(dice, []func(context.Context) error{limit.Press, limit.Reach})(ctx)
	return nil
}

// ReleaseGreedy ends the greedy sender's claims, and returns once its entries are gone.
func (f *Fleet) ReleaseGreedy(ctx context.Context) error {
	if err := f.greedy.Release(ctx); err != nil {
		return err
	}
	return f.each(ctx, func(w *Workload, ctx context.Context) error {
		return w.await(ctx, "the greedy sender's entries to go", w.Checker.Vacated)
	})
}
