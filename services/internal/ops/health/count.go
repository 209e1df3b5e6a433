package health

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// namedSources of each reason get a series of their own. The others count under their kind.
const namedSources = 50

// Series are the labels under which a metric counts problems.
type Series struct {
	Reason   plan.Reason
	Severity Severity
	// Source never names a claim or a Machine, so one sender has one series for each reason and severity.
	Source plan.SourceID
}

// Count has a series for each known reason, also when there is no such problem.
func Count(problems []Problem, now time.Time) map[Series]int {
	counts := map[Series]int{}
	for _, reason := range knownReasons() {
		counts[Series{Reason: reason, Severity: infoOf(reason).severity}] = 0
	}
	// The oldest keep their names, so that a newcomer resets no alert.
	problems = slices.SortedFunc(slices.Values(problems), func(a, b Problem) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Source.Name, b.Source.Name))
	})
	named := map[plan.Reason]int{}
	for _, p := range problems {
		series := Series{p.Reason, p.Severity(now), Owner(p.Source)}
		if _, exists := counts[series]; !exists {
			if named[p.Reason]++; named[p.Reason] > namedSources {
				series.Source.Name = ""
			}
		}
		counts[series]++
	}
	return counts
}

// Ages says how long the oldest problem of each reason has lasted. It is zero for a known reason with none.
func Ages(problems []Problem, now time.Time) map[plan.Reason]time.Duration {
	ages := map[plan.Reason]time.Duration{}
	for _, reason := range knownReasons() {
		ages[reason] = 0
	}
	for _, p := range problems {
		ages[p.Reason] = max(ages[p.Reason], now.Sub(cmp.Or(p.Since, now)))
	}
	return ages
}

func knownReasons() []plan.Reason {
	return slices.AppendSeq(NoteReasons(), maps.Keys(problemReasons))
}
