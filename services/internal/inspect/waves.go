package inspect

import (
	"fmt"
	"maps"
	"slices"

	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner/nodebudget"
)

// Waves is the order in which the NodeBudgets would admit the Nodes, if each wave came back before the next.
type Waves struct {
	Now  []string   `json:"now"`
	Next [][]string `json:"next"`
	// Later counts the Nodes past the last wave that is listed, and Never those for which the limits leave no room.
	Later int `json:"later"`
	Never int `json:"never"`
}

// wavesOf is nil if no Node would wait for its turn.
func wavesOf(forecast nodebudget.Forecast) *Waves {
	if len(forecast.Waves)+forecast.Never == 0 {
		return nil
	}
	return &Waves{forecast.Now, append([][]string{}, forecast.Waves...), forecast.Later, forecast.Never}
}

// labelsAheadWarnings names the sources whose labels would land on a Node on which their own budget holds the cordon or a taint.
func labelsAheadWarnings(plans []nodePlan) (warnings []string) {
	nodes := map[string][]string{}
	for _, p := range plans {
		for _, note := range p.result.Notes {
			labelled := func(c plan.Change) bool {
				return c.Source == note.Source && c.Key.Kind == plan.Label && !c.Action.Removes()
			}
			if note.Reason == plan.ReasonHeld && note.Key.Kind.Schedules() && slices.ContainsFunc(p.result.Changes, labelled) {
				nodes[note.Source.String()] = append(nodes[note.Source.String()], p.in.Node.Name)
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		names := slices.Compact(nodes[id])
		warnings = append(warnings, fmt.Sprintf("%s would label %s on which its own budget holds its cordon or taint: %s. If the labels start work, give them a rule of their own that waits for the Node, or pace it with a NodeBudget",
			id, phrase.Count(len(names), "Node"), phrase.Names(names)))
	}
	return warnings
}
