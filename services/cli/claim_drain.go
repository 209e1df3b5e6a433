package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
)

const (
	pollDrainEvery = 200 * time.Millisecond
	// A drain may move labelsync's own NATS, so a wait for it outlasts that.
	drainOutage = 2 * time.Minute
)

func (r *claimSet) completeDrain() error {
	for _, name := range []string{"skip", "await", "force-after"} {
		switch flag := r.command.Flags().Lookup(name); {
		case flag.Changed && !r.drains:
			return fmt.Errorf("--%s needs --drain", name)
		// An unset shell variable must not cost a Pod its protection.
		case flag.Changed && strings.TrimSpace(flag.Value.String()) == "":
			return fmt.Errorf("--%s is empty: give it a value, or leave it out", name)
		}
	}
	if r.drains {
		r.claim.Drain = &r.drain
	}
	return nil
}

// followSet waits for a drain also while it is held, since waiting for its turn is routine.
func (r *claimSet) followSet(ctx context.Context, store claimKeeper) (api.ClaimStatus, error) {
	deadline := time.Now().Add(r.timeout)
	if !r.drains || !r.wait {
		return r.follow(ctx, store, r.claim.Name, deadline)
	}
	query, limited := claimstore.Query{Sender: r.sender, Cluster: r.cluster, Ended: true}, r.command.Flags().Changed("timeout")
	for shown, readAt := "", time.Now(); ; {
		status, err := store.Get(ctx, query, r.claim.Name)
		over := limited && !time.Now().Before(deadline)
		switch {
		case err != nil && (over || errors.Is(err, claimstore.ErrNotFound) || time.Since(readAt) > drainOutage):
			return status, err
		case err != nil:
		// The removal of a claim is applied too, and must not pass for an empty Node.
		case status.Drain == nil || status.Node != r.claim.Node || claim.Passed(status.Expires, time.Now()):
			return status, fmt.Errorf("%s was released, was replaced or has expired before its drain finished", r.claim.Name)
		case over || status.State == api.ClaimApplied || status.State == api.ClaimConflict:
			return status, nil
		case status.Reason != shown:
			shown = status.Reason
			r.notices.Linef(stateStyles[status.State], "%s: %s: %s", r.claim.Name, status.State, status.Reason)
		}
		if err == nil {
			readAt = time.Now()
		}
		select {
		case <-ctx.Done():
			return status, fmt.Errorf("%s stays stored, and its drain goes on; to stop it: %s", r.claim.Name, r.next("claim", "release", r.claim.Name, "--sender", r.sender))
		case <-time.After(pollDrainEvery):
		}
	}
}

func drainedRemark(status api.ClaimStatus) string {
	if status.Drain == nil {
		return ""
	}
	return ", and its drain has finished"
}

// skipsOtherPods reports whether next would pass for finished on the strength of a drain that spared other Pods.
func skipsOtherPods(former api.ClaimStatus, next api.Claim) bool {
	return former.State == api.ClaimApplied && former.Node == next.Node && former.Drain != nil && next.Drain != nil &&
		former.Drain.Skip != "" && former.Drain.Skip != next.Drain.Skip
}
