package inspect

import (
	"time"

	"github.com/labelsync/labelsync/services/internal/state"
)

// NodeBudget is the state of one NodeBudget in one cluster.
type NodeBudget struct {
	Name string `json:"name"`
	// Limits is as people read them.
	Limits      string `json:"limits"`
	Matched     int    `json:"matched"`
	Active      int    `json:"active"`
	Unavailable int    `json:"unavailable"`
	Held        int    `json:"held"`
	// ActiveNodes may be cut short.
	ActiveNodes []string  `json:"activeNodes"`
	NextWindow  time.Time `json:"nextWindow,omitzero"`
	// WindowCloses is set while a window is open.
	WindowCloses time.Time `json:"windowCloses,omitzero"`
	// Error says why it holds all that it covers.
	Error string `json:"error,omitempty"`
}

func nodeBudgetsOf(budgets []state.NodeBudget) []NodeBudget {
	list := make([]NodeBudget, len(budgets))
	for i, b := range budgets {
		list[i] = NodeBudget{b.Name, b.Limits, b.Matched, b.Active, b.Unavailable, b.Held, append([]string{}, b.ActiveNodes...), b.NextWindow, b.WindowCloses, b.Error}
	}
	return list
}

// Settled counts the Nodes that are neither active nor held. It reaches Matched as a rollout ends.
func (b NodeBudget) Settled() int { return max(b.Matched-b.Active-b.Held, 0) }
