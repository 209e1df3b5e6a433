package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

func (s *session) printHolds(title string, holds []inspect.Hold) {
	if len(holds) == 0 {
		return
	}
	s.section(title)
	table := indented("SOURCE", "BUDGET", "USED", "HELD", "NODES")
	var remarks []string
	for _, h := range holds {
		style, budget, used := output.Warning, string(h.Class)+" "+h.Budget, fmt.Sprintf("%d of %d", h.Used, h.Allowed)
		if h.Class == state.ByNodeBudget {
			budget = strings.TrimSpace(cmp.Or(h.NodeBudget, "NodeBudgets") + " " + h.Limit + " " + h.Budget)
		}
		if h.Message != "" && h.Used+h.Allowed == 0 {
			used = "-"
		}
		if h.Reason == plan.ReasonQueued {
			style = output.Plain
		}
		table.Row(style, h.Source, budget, used, strconv.Itoa(h.Count), phrase.Some(h.Nodes, h.Count, phrase.NamesShown))
		remarks = append(remarks, s.remarkOn(h))
	}
	s.out.Table(table)
	slices.Sort(remarks)
	for _, remark := range slices.Compact(remarks) {
		s.out.Linef(output.Plain, "  %s", remark)
	}
}

// remarkOn says how a hold ends.
func (s *session) remarkOn(h inspect.Hold) string {
	approve := s.next("approve", h.Source)
	switch {
	case h.Reason == health.ReasonHalted:
		return fmt.Sprintf("%s is halted: it wants too many Nodes. If that is meant, let them go within the other limits with: %s --paced", h.Source, approve)
	case h.Reason == plan.ReasonHeld:
		return h.Source + ": " + h.Message
	case !h.Until.IsZero():
		return fmt.Sprintf("They go ahead from %s, or all at once with: %s", phrase.Moment(h.Until, time.Now()), approve)
	case h.Class.Budgeted(), h.Reason == plan.ReasonQueued:
		return "They go ahead as room frees, or all at once with: " + approve
	}
	return "Those that wait for approval go ahead with: " + approve
}
