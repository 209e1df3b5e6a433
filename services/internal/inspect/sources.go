package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// SourceSummary is what one source does to a cluster. All Machines are one source.
type SourceSummary struct {
	Name string
	// Nodes have any of its entries. States count the Nodes that it has put in each.
	Nodes  int
	States map[NodeState]int
	// Budgets are those of its own that are limited and in use.
	Budgets []Hold
	Pause   *Pause
	// Problems are its warnings and errors, other than holds and pauses.
	Problems []Problem
}

// Holds reports whether an approval would let any of its changes go ahead.
func (s SourceSummary) Holds() bool { return s.States[Held] > 0 }

// WorthPausing reports whether it is one source, not a kind, and fences Nodes or is about to.
func (s SourceSummary) WorthPausing() bool {
	return strings.Contains(s.Name, "/") && s.States[Fenced]+s.States[Held] > 0
}

// SourcesOf takes the Status of the Nodes' cluster. The sources with problems come first, then those that fence or hold the most.
func SourcesOf(nodes []NodeSummary, status Status) []SourceSummary {
	sources := sourceTable{}
	for _, node := range nodes {
		sources.addNode(node)
	}
	for _, cluster := range status.Clusters {
		for _, budget := range slices.Concat(cluster.Holds, cluster.Budgets) {
			s := sources.of(budget.Source)
			s.Budgets = append(s.Budgets, budget)
		}
	}
	for _, pause := range status.Pauses {
		if pause.Source != "" {
			sources.of(pause.Source).Pause = &pause
		}
	}
	for _, p := range GroupProblems(status.Problems) {
		if p.Source != "" && !isOf(p.Source, string(health.NodeBudget)) && p.Severity > health.Info && p.Reason != plan.ReasonHeld && p.Reason != plan.ReasonPaused {
			s := sources.of(p.Source)
			s.Problems = append(s.Problems, p)
		}
	}
	var list []SourceSummary
	for s := range maps.Values(sources) {
		list = append(list, *s)
	}
	slices.SortFunc(list, func(a, b SourceSummary) int {
		return cmp.Or(plan.TrueFirst(len(a.Problems) > 0, len(b.Problems) > 0),
			b.States[Fenced]+b.States[Held]-a.States[Fenced]-a.States[Held], strings.Compare(a.Name, b.Name))
	})
	return list
}

type sourceTable map[string]*SourceSummary

func (t sourceTable) of(source string) *SourceSummary {
	name := ownerOf(source)
	if t[name] == nil {
		t[name] = &SourceSummary{Name: name, States: map[NodeState]int{}}
	}
	return t[name]
}

func (t sourceTable) addNode(node NodeSummary) {
	for _, source := range node.Sources {
		t.of(source).Nodes++
	}
	for n, cause := range node.Causes {
		counted := slices.ContainsFunc(node.Causes[:n], func(c Cause) bool { return c.Source == cause.Source && c.State == cause.State })
		if cause.Source != "" && cause.State != "" && cause.State != Overridden && !counted {
			t.of(cause.Source).States[cause.State]++
		}
	}
}
