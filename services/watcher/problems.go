package watcher

import "github.com/labelsync/labelsync/services/internal/ops/health"

// problems are those of the cluster that no Node's notes show.
func (c *cluster) problems() []health.Problem {
	if !c.open.Load() {
		return nil
	}
	return c.planner.Problems()
}
