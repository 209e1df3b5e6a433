package source

import (
	"context"
	"errors"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// ErrChanged means that the store is ahead of the cache, or no longer has the drain.
var ErrChanged = errors.New("it has changed, and the watcher has yet to catch up")

// PlannedDrain is the version of a source from which a drain was planned.
type PlannedDrain struct {
	plan.SourceID
	Cause plan.Cause
	Memo  string
}

// DrainConfirmer is a Provider whose sources can drain. A watch can lag without a sign, and an eviction cannot be undone.
type DrainConfirmer interface {
	// ConfirmDrain reads the source from its store, past every cache. It returns when the source ends, or zero for never.
	// mine is false for a source of another kind.
	ConfirmDrain(ctx context.Context, id PlannedDrain) (until time.Time, mine bool, err error)
}
