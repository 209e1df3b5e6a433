package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// ownerOf takes all Machines as one source.
func ownerOf(source string) string {
	if kind, _, _ := strings.Cut(source, "/"); plan.SourceKind(kind).Traits().OnePerNode {
		return kind
	}
	return source
}

// CauseGroup is a cause that Nodes share, whatever their claims and values. Since is the earliest of theirs.
type CauseGroup struct {
	Cause
	Nodes []string
	// Notes are the first few different ones.
	Notes []string
}

const notesInGroup = 3

// GroupCauses is in the order of NodeStates, and has the larger group first.
func GroupCauses(nodes []NodeSummary) []CauseGroup {
	var groups []CauseGroup
	index := map[Cause]int{}
	for _, node := range nodes {
		for _, cause := range node.Causes {
			shared := Cause{State: cause.State, Key: cause.Key, Source: ownerOf(cause.Source), Message: cause.Message}
			note := cause.SignedNote()
			// Each drain waits for other Pods.
			if cause.State == Draining {
				shared.Message, note = "", cause.Why()
			}
			n, known := index[shared]
			if !known {
				n, index[shared], groups = len(groups), len(groups), append(groups, CauseGroup{Cause: shared})
			}
			group := &groups[n]
			if len(group.Nodes) == 0 || group.Nodes[len(group.Nodes)-1] != node.Name {
				group.Nodes = append(group.Nodes, node.Name)
			}
			group.Since = plan.Earliest(group.Since, cause.Since)
			if note != "" && len(group.Notes) < notesInGroup && !slices.Contains(group.Notes, note) {
				group.Notes = append(group.Notes, note)
			}
		}
	}
	slices.SortStableFunc(groups, func(a, b CauseGroup) int { return cmp.Or(a.State.rank()-b.State.rank(), len(b.Nodes)-len(a.Nodes)) })
	return groups
}

// GroupProblems makes one of the problems that differ only in their claim or Machine, and keeps the order.
func GroupProblems(problems []Problem) (groups []Problem) {
	type cause struct {
		cluster string
		Note
	}
	index := map[cause]int{}
	for _, p := range problems {
		shared := cause{p.Cluster, Note{Reason: p.Reason, Source: ownerOf(p.Source), Key: p.Key, Message: p.Message}}
		n, known := index[shared]
		if !known || p.Count == 0 {
			index[shared], groups = len(groups), append(groups, p)
			continue
		}
		group := &groups[n]
		names := slices.Concat(group.Nodes, p.Nodes)
		slices.Sort(names)
		group.Nodes = slices.Compact(names)
		// A Node with two such claims counts once.
		group.Count += p.Count - (len(names) - len(group.Nodes))
		group.Note, group.Since, group.Severity = shared.Note, plan.Earliest(group.Since, p.Since), max(group.Severity, p.Severity)
	}
	return groups
}
