package workload

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/labelsync/labelsync/integration/faults/checker"
)

const (
	// restoredNode is kept from the actors.
	restoredNode = "restored"
	// restoredSender has one claim, so that an approval admits no other.
	restoredSender = "restored"
)

// releasedClaim is a NoExecute claim that every backup has, and that is released right after.
type releasedClaim struct {
	*claim
	backedUp checker.Wish
	restores int
}

// BackingUp runs backUp, which copies NATS's store. Call it while the actors rest.
func (f *Fleet) BackingUp(ctx context.Context, backUp func() error) error {
	door := Gateway("a gateway", f.options.GatewayURL)
	if err := f.each(ctx, func(w *Workload, ctx context.Context) (err error) {
		w.released.backedUp, err = w.land(ctx, door, w.released.claim)
		return err
	}); err != nil {
		return err
	}
	if err := backUp(); err != nil {
		return err
	}
	return f.each(ctx, func(w *Workload, ctx context.Context) error {
		if err := w.await(ctx, "a release to be stored", func() error { return w.release(ctx, door, w.released.claim) }); err != nil {
			return err
		}
		return w.awaitShown(ctx, "a release to land", w.released.claim)
	})
}

// AwaitSummary goes between BackingUp and the leader's crash. The next leader notices a
// restore by the last summary, whose account of the store is up to a second old.
func (f *Fleet) AwaitSummary(ctx context.Context) error {
	time.Sleep(2 * time.Second)
	w := f.Workloads[0]
	return w.await(ctx, "the watcher to write a summary", func() error {
		output, err := w.command(ctx, "resume", "--all")
		if err == nil && !confirmed(output) {
			return errors.New("it has not confirmed a command")
		}
		return err
	})
}

// Wiping runs wipe, which stops NATS and empties its store. labelsync then owes nothing
// for the claims that have not reached their Nodes, and forgets what it has seen.
func (f *Fleet) Wiping(wipe func() error) error { return f.losing(wipe, false) }

// Restoring is Wiping for a store that is replaced with the latest backup.
func (f *Fleet) Restoring(restore func() error) error { return f.losing(restore, true) }

func (f *Fleet) losing(lose func() error, restored bool) error {
	f.repeating.Lock()
	defer f.repeating.Unlock()
	err := lose()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.losses, f.repeatable, f.restored = f.losses+1, nil, restored
	for _, w := range f.Workloads {
		for _, c := range slices.Concat([]*claim{w.probe, w.released.claim}, w.claims, w.pool.claims) {
			c.source.Lost()
		}
	}
	return err
}

// CheckHeld follows Converge. After a restore, the released claim must be reported as
// held, and must land once it is approved or sent again. It tries those two in turn.
func (f *Fleet) CheckHeld(ctx context.Context) error {
	if !f.restored {
		return nil
	}
	f.restored = false
	return f.each(ctx, func(w *Workload, ctx context.Context) error {
		if err := w.await(ctx, "status to show the hold of a restored claim", func() error { return w.showsHold(ctx) }); err != nil {
			return err
		}
		if w.released.restores++; (w.released.restores+slices.Index(f.Workloads, w))%2 == 0 {
			_, err := w.land(ctx, Gateway("a gateway", f.options.GatewayURL), w.released.claim)
			return err
		}
		w.released.source.Propose(w.released.backedUp)()
		if _, err := w.command(ctx, "approve", "sender/"+restoredSender); err != nil {
			return err
		}
		return w.awaitShown(ctx, "an approved claim to land", w.released.claim)
	})
}

func (w *Workload) showsHold(ctx context.Context) error {
	// What status exits with does not matter here.
	output, commandErr := w.command(ctx, "status")
	type hold struct{ Source string }
	var status struct{ Clusters []struct{ Holds []hold } }
	if err := json.Unmarshal(output, &status); err != nil {
		return errors.Join(commandErr, err)
	}
	for _, cluster := range status.Clusters {
		if slices.Contains(cluster.Holds, hold{"sender/" + restoredSender}) {
			return nil
		}
	}
	return errors.New("it does not")
}
