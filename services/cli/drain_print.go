package cli

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/plan/drain"
)

var drainPodStyles = map[drain.State]output.Style{drain.Blocked: output.Warning, drain.Stuck: output.Bad, drain.Last: output.Warning}

// printDrains lists the Pods of the drains that run before those of the ones that wait.
func (s *session) printDrains(heading string, drains []inspect.Drain) {
	drains = slices.Clone(drains)
	slices.SortStableFunc(drains, func(a, b inspect.Drain) int {
		return plan.TrueFirst(a.Standing == plan.StandingDraining, b.Standing == plan.StandingDraining)
	})
	table, rows := indented("NODE", "POD", "CONTROLLER", "DRAIN", "STATE"), 0
	// blocked has the Pods that each budget is in the way of.
	blocked := map[string]map[string]bool{}
	for _, d := range drains {
		by := sourceText(d.Source, d.Claim)
		if d.Standing != plan.StandingDraining {
			by += ", " + string(d.Standing)
		}
		for _, pod := range d.Pods {
			if rows++; rows <= podsShown {
				table.Row(drainPodStyles[pod.State], d.Node, pod.Namespace+"/"+pod.Name, cmp.Or(pod.Controller, "none"), by, pod.Reason)
			}
			noteBlocked(blocked, pod)
		}
	}
	if rows == 0 {
		return
	}
	s.section(heading)
	s.out.Table(table)
	s.printOmitted(rows - podsShown)
	if len(blocked) == 0 {
		return
	}
	s.section("PodDisruptionBudgets in the way")
	table = indented("BUDGET", "PODS THAT WAIT")
	for _, budget := range slices.Sorted(maps.Keys(blocked)) {
		table.Row(output.Warning, budget, strconv.Itoa(len(blocked[budget])))
	}
	s.out.Table(table)
}

func noteBlocked(blocked map[string]map[string]bool, pod inspect.DrainPod) {
	if pod.State != drain.Blocked {
		return
	}
	for _, budget := range pod.Budgets {
		if blocked[budget] == nil {
			blocked[budget] = map[string]bool{}
		}
		blocked[budget][pod.Name] = true
	}
}
