package planner

import (
	"context"
	"slices"

	"github.com/labelsync/labelsync/services/internal/state"
)

// controls are the operators' pauses and approvals, or why they are unknown.
type controls struct {
	state.Controls
	unknown error
}

// SetControls puts pauses and approvals in force.
func (s *Sources) SetControls(latest state.Controls, unknown error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.controls.Swap(&controls{latest, unknown})
	for c := range s.clusters {
		c.setApprovals(latest)
		if (before.unknown == nil) != (unknown == nil) || !slices.Equal(before.Pauses, latest.Pauses) {
			c.ReplanAll()
		}
	}
}

// track tells the cluster of changes to the controls until ctx ends.
func (s *Sources) track(ctx context.Context, c *Cluster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clusters[c] = true
	c.setApprovals(s.controls.Load().Controls)
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.clusters, c)
	})
}

func (c *Cluster) setApprovals(latest state.Controls) {
	approvals := slices.DeleteFunc(slices.Clone(latest.Approvals), func(approval state.Approval) bool {
		return approval.Cluster != c.name || approval.Lapsed(c.sources.clock.Now())
	})
	// In the order of the policies, or a later one would spend its approval on a plan that an earlier one still holds.
	c.tracker.nodeBudgets.SetApprovals(approvals)
	c.tracker.ledger.SetApprovals(approvals)
	c.tracker.ownPods.SetApprovals(approvals)
}
