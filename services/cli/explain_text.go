package cli

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// shownWithEntries are the reasons that an entry's own lines already give.
var shownWithEntries = []plan.Reason{plan.ReasonConflict, plan.ReasonHeld, plan.ReasonOverridden, plan.ReasonGateWaiting}

func (s *session) printExplanation(a explanation) {
	s.out.Linef(output.Heading, "Node %s", a.Node)
	for _, note := range a.Notes {
		if reason := plan.Reason(note.Reason); !slices.Contains(shownWithEntries, reason) || note.Kind == "" {
			s.out.Linef(severityStyles[health.Problem{Reason: reason}.Severity(time.Now())], "  %s: %s", note.Reason, note.text())
		}
	}
	brief := indented("ENTRY", "WANTED BY", "SINCE")
	for _, e := range a.Entries {
		switch {
		case !e.Managed && len(e.SetBy) > 0:
			brief.Row(output.Faint, e.text(e.Value), "not managed (set by "+strings.Join(e.SetBy, ", ")+")", "-")
		case !e.Managed:
			brief.Row(output.Faint, e.text(e.Value), "not managed", "-")
		case e.unremarkable():
			brief.Row(output.Plain, e.text(e.Value), e.Sources[0].Source, output.Moment(e.Sources[0].Since, time.Now()))
		default:
			s.printEntry(a.Node, e)
		}
	}
	if len(a.Overrides) > 0 {
		s.section("Overrides")
		table := indented("ENTRY", "UNTIL", "BY", "WHY")
		for _, o := range a.Overrides {
			table.Row(output.Warning, o.text(""), output.Moment(o.Until, time.Now()), o.By, output.OrDash(o.Reason))
		}
		s.out.Table(table)
		s.out.Linef(output.Faint, "  To end them: %s", s.next("override", a.Node, "--end"))
	}
	if brief.Len() > 0 {
		s.out.Blank()
		s.out.Table(brief)
	}
	s.printCaveats(a.Caveats)
}

// unremarkable entries are labels and annotations about which one line says all.
func (e explainedEntry) unremarkable() bool {
	if len(e.Sources) != 1 || e.Kind == string(plan.Taint) || e.Kind == string(plan.Cordon) {
		return false
	}
	only := e.Sources[0]
	return only.Standing == string(plan.StandingApplied) && only.Claim == "" && only.Until.IsZero()
}

func (s *session) printEntry(node string, e explainedEntry) {
	title, now := e.text(e.Value), time.Now()
	if !e.Present {
		title += " (not on the Node)"
	}
	s.section(title)
	table := indented()
	for _, stake := range e.Sources {
		style, standing := output.Warning, stake.Standing
		if stake.Standing == string(plan.StandingApplied) {
			style = output.Plain
		}
		if stake.Reason != "" {
			standing += ": " + stake.Reason
		}
		table.Row(output.Plain, "source", sourceText(stake.Source, stake.Claim))
		table.Row(style, "  state", standing)
		if stake.Value != e.Value {
			table.Row(output.Plain, "  wants", strconv.Quote(output.Shorten(stake.Value, valueShown)))
		}
		if stake.Event != nil {
			table.Row(output.Plain, "  event", stake.Event.ID+" from "+stake.Event.Source)
		}
		if !stake.Since.IsZero() {
			table.Row(output.Plain, "  since", output.Moment(stake.Since, now))
		}
		if !stake.Until.IsZero() {
			table.Row(output.Plain, "  until", output.Moment(stake.Until, now))
		} else if stake.Standing != standingLeaving {
			table.Row(output.Plain, "  until", "the source no longer wants it")
		}
	}
	for _, gate := range e.Gates {
		table.Row(output.Plain, "lifted by", gate.Source)
		if gate.Waiting != "" {
			table.Row(output.Warning, "  waiting", gate.Waiting)
		}
	}
	if e.Pending != nil {
		table.Row(changeStyle(*e.Pending), "due now", e.Pending.Action+" "+changeText(*e.Pending))
	}
	if flag := overrideFlag(e.keyView); e.Present && len(e.Sources) > 0 && flag != nil {
		table.Row(output.Faint, "take it off", s.next(slices.Concat([]string{"override", node}, flag, []string{"--for", "2h", "--reason", "WHY"})...))
	}
	s.out.Table(table)
}

func overrideFlag(key keyView) []string {
	switch plan.Kind(key.Kind) { //nolint:exhaustive // labels and annotations stop no workload
	case plan.Taint:
		return []string{"--taint", key.Key + ":" + key.Effect}
	case plan.Cordon:
		return []string{"--cordon"}
	default:
		return nil
	}
}
