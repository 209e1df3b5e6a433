package claims

import (
	"context"
	"errors"
	"time"

	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// ConfirmDrain implements source.DrainConfirmer. A claim that the store has lost goes on from the Node's record.
func (p *provider) ConfirmDrain(ctx context.Context, id plan.SourceID) (until time.Time, mine bool, err error) {
	if id.Kind != plan.Sender {
		return until, false, nil
	}
	stored, err := p.factory.reader.Get(ctx, claimstore.Query{Sender: id.Name, Cluster: p.cluster.Name, Ended: true}, id.Claim)
	switch {
	case errors.Is(err, claimstore.ErrNotFound):
		return until, true, nil
	case err == nil && stored.Drain == nil:
		return until, true, source.ErrChanged
	}
	return stored.Expires, true, err
}
