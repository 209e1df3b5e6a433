package planner

import (
	"context"
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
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
	c.ledger.SetApprovals(slices.DeleteFunc(slices.Clone(latest.Approvals), func(approval state.Approval) bool {
		return approval.Cluster != c.name || time.Since(approval.At) > state.ApprovalLifetime
	}))
}

// applyPauses freezes the paused sources and shuts the paused gates. While the
// controls are unknown anything might be paused, so everything is.
func (c *controls) applyPauses(findings *source.Findings, cluster string) {
	if c.unknown == nil && len(c.Pauses) == 0 {
		return
	}
	paused := func(id plan.SourceID) (reason string) {
		if c.unknown != nil {
			return "nothing changes while it is unknown what is paused: " + c.unknown.Error()
		}
		if pause, covered := c.PauseOf(cluster, id); covered {
			return pause.Describe()
		}
		return ""
	}
	for i := range findings.Sources {
		s := &findings.Sources[i]
		if reason := paused(s.ID); reason != "" {
			s.Freeze(reason)
			findings.GateHolds = slices.DeleteFunc(findings.GateHolds, func(hold plan.GateHold) bool { return hold.Source == s.ID })
			if s.ID.Kind == plan.Machine {
				findings.HoldGates(s.ID, reason)
			}
		}
	}
	for i := range findings.Gates {
		gate := &findings.Gates[i]
		if reason := paused(gate.Source); reason != "" {
			gate.Open, gate.Waiting = false, reason
		}
	}
}
