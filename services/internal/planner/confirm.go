package planner

import (
	"context"
	"fmt"
	"time"

	"github.com/labelsync/labelsync/services/internal/source"
)

// ConfirmDrain asks the source's own store whether it still wants its drain. It returns when the source ends, or zero for never.
func (c *Cluster) ConfirmDrain(ctx context.Context, id source.PlannedDrain) (until time.Time, err error) {
	for confirmer := range implementing[source.DrainConfirmer](c.providers) {
		if until, mine, err := confirmer.ConfirmDrain(ctx, id); mine {
			return until, err
		}
	}
	return until, fmt.Errorf("a source of the kind %s cannot drain", id.Kind)
}

// UpToDate reports whether the Node has been gathered since the last bulk change that concerns it.
func (c *Cluster) UpToDate(node string) bool {
	_, seen := c.tracker.get(node)
	return seen.bulkRequest == 0
}
