package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// Owner is whose share of a list, a queue or a label a source uses. A sender's
// claims have one share between them, and so do all Machines.
func Owner(source plan.SourceID) plan.SourceID {
	if source.Kind.Traits().OnePerNode {
		return plan.SourceID{Kind: source.Kind}
	}
	return source.Owner()
}

// Sort orders items so that a list which is cut short loses the least. Routine
// ones come last. Before them the owners take turns, each with the worst of its
// reasons first, and with one item for each reason before a second for any.
func Sort[T any](items []T, now time.Time, problemOf func(T) Problem) {
	type ranked struct {
		item     T
		problem  Problem
		severity Severity
		turn     int
	}
	all := make([]*ranked, len(items))
	for i, item := range items {
		problem := problemOf(item)
		all[i] = &ranked{item: item, problem: problem, severity: problem.Severity(now)}
	}
	byTurn := func(a, b *ranked) int {
		routine := cmp.Compare(min(b.severity, Warning), min(a.severity, Warning))
		if order := cmp.Or(routine, a.turn-b.turn, cmp.Compare(b.severity, a.severity), b.problem.Count-a.problem.Count); order != 0 {
			return order
		}
		return compareText(a.problem, b.problem)
	}
	type share struct {
		owner   plan.SourceID
		reason  plan.Reason
		routine bool
	}
	slices.SortFunc(all, byTurn)
	for _, perReason := range []bool{true, false} {
		taken := map[share]int{}
		for _, r := range all {
			key := share{owner: Owner(r.problem.Source), routine: r.severity == Info}
			if perReason {
				key.reason = r.problem.Reason
			}
			r.turn = taken[key]
			taken[key]++
		}
		slices.SortFunc(all, byTurn)
	}
	for i, r := range all {
		items[i] = r.item
	}
}

// SortProblems is Sort for plain problems.
func SortProblems(problems []Problem, now time.Time) {
	Sort(problems, now, func(p Problem) Problem { return p })
}

func compareText(a, b Problem) int {
	return cmp.Or(
		cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Source.Kind, b.Source.Kind), cmp.Compare(a.Source.Name, b.Source.Name),
		cmp.Compare(a.Source.Claim, b.Source.Claim), a.Key.Compare(b.Key), cmp.Compare(a.Message, b.Message),
	)
}
