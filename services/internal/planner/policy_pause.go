package planner

import (
	"slices"
	"sync/atomic"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// pausePolicy freezes the paused sources and shuts the paused gates.
type pausePolicy struct {
	cluster  string
	controls *atomic.Pointer[controls]
}

func (p pausePolicy) apply(_ nodeInfo, findings *source.Findings) (undecided bool) {
	c := p.controls.Load()
	if c.unknown == nil && len(c.Pauses) == 0 {
		return false
	}
	for i := range findings.Sources {
		s := &findings.Sources[i]
		if reason := c.pauseReason(p.cluster, s.ID); reason != "" {
			s.Freeze(reason)
			findings.GateHolds = slices.DeleteFunc(findings.GateHolds, func(hold plan.GateHold) bool { return hold.Source == s.ID })
			if s.ID.Kind.Traits().PauseHoldsGates {
				findings.HoldGates(s.ID, reason)
			}
		}
	}
	for i := range findings.Gates {
		gate := &findings.Gates[i]
		if reason := c.pauseReason(p.cluster, gate.Source); reason != "" {
			gate.Open, gate.Waiting = false, reason
		}
	}
	return false
}

// pauseReason is empty for a source that is not paused. While the controls are unknown anything might be, so everything is.
func (c *controls) pauseReason(cluster string, id plan.SourceID) string {
	if c.unknown != nil {
		return "nothing changes while it is unknown what is paused: " + c.unknown.Error()
	}
	if pause, covered := c.PauseOf(cluster, id); covered {
		return pause.Describe()
	}
	return ""
}
