package claims

import (
	"context"
	"errors"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// ConfirmDrain implements source.DrainConfirmer. A claim that the store has lost goes on from the Node's record.
func (p *provider) ConfirmDrain(ctx context.Context, id source.PlannedDrain) (until time.Time, mine bool, err error) {
	if id.Kind != plan.Sender {
		return until, false, nil
	}
	stored, err := p.factory.reader.Get(ctx, claimstore.Query{Sender: id.Name, Cluster: p.cluster.Name, Ended: true}, id.Claim)
	switch {
	case errors.Is(err, claimstore.ErrNotFound):
		return until, true, nil
	case err != nil:
		return until, true, err
	}
	until, err = confirmAgainst(stored, id)
	return until, true, err
}

// confirmAgainst takes any later event for a change: it may name other Nodes or other terms.
func confirmAgainst(stored api.ClaimStatus, planned source.PlannedDrain) (until time.Time, err error) {
	if stored.Drain != nil && stored.Event == (api.EventRef{Source: planned.Cause.Source, ID: planned.Cause.ID}) {
		return stored.Expires, nil
	}
	// After a restore, the Node's record is ahead of the store. A value that cannot be read has no time.
	if memo, err := claim.ReadMemo([]byte(planned.Memo)); err == nil && !stored.Time.IsZero() && stored.Time.Before(memo.At) {
		return until, nil
	}
	return until, source.ErrChanged
}
