package state

import (
	"cmp"
	"slices"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// namedFencers bounds the sources that a summary and a metric name. The others count under their kind.
const namedFencers = 50

// Fenced counts the Nodes that a taint or cordon keeps Pods away from.
type Fenced struct {
	Nodes int `json:"nodes"`
	// BySource has the largest count first. A Node counts for each of its sources.
	BySource []FencedBySource `json:"bySource,omitempty"`
}

// FencedBySource has the zero Source for the fences that no source wants.
type FencedBySource struct {
	Source plan.SourceID `json:"source,omitzero"`
	Nodes  int           `json:"nodes"`
}

// CountFenced takes, for each fenced Node, what plan.FencedBy says.
func CountFenced(nodes [][]plan.SourceID) Fenced {
	counts := countSources(nodes, func(id plan.SourceID) plan.SourceID { return id })
	if len(counts) > namedFencers {
		named := counts[:namedFencers]
		counts = countSources(nodes, func(id plan.SourceID) plan.SourceID {
			if !slices.ContainsFunc(named, func(count FencedBySource) bool { return count.Source == id }) {
				id.Name = ""
			}
			return id
		})
	}
	return Fenced{Nodes: len(nodes), BySource: counts}
}

func countSources(nodes [][]plan.SourceID, countsAs func(plan.SourceID) plan.SourceID) (counts []FencedBySource) {
	bySource := map[plan.SourceID]int{}
	for _, sources := range nodes {
		var counted []plan.SourceID
		for _, id := range sources {
			if id = countsAs(id); !slices.Contains(counted, id) {
				counted = append(counted, id)
				bySource[id]++
			}
		}
	}
	for id, count := range bySource {
		counts = append(counts, FencedBySource{id, count})
	}
	slices.SortFunc(counts, func(a, b FencedBySource) int {
		return cmp.Or(b.Nodes-a.Nodes, cmp.Compare(a.Source.String(), b.Source.String()))
	})
	return counts
}
