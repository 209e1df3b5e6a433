package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

func explainCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use: "explain NODE", GroupID: askGroup, Args: arguments(1, 1), ValidArgsFunction: s.completeNode(),
		Short: "Say why a Node has each taint, cordon and label",
		Long: `Say who wants each taint, cordon and label of a Node, since when, from which event and
until when, and what is held, in conflict or waiting. It needs only the API server.`,
		Example: `  labelsync explain worker-1
  labelsync explain worker-1 -o json | jq '.entries[] | select(.kind == "taint")'`,
		RunE: s.run(func(ctx context.Context, args []string) error {
			name, err := nodeArgument(args[0])
			if err != nil {
				return err
			}
			if _, err := s.installation(ctx); err != nil {
				return err
			}
			answer, err := s.inspector.Explain(ctx, name)
			if err != nil {
				return err
			}
			return s.show(answer, func() { s.printExplanation(answer) })
		}),
	}
}

// shownWithEntries are the reasons that an entry's own lines already give.
var shownWithEntries = []plan.Reason{plan.ReasonConflict, plan.ReasonHeld, plan.ReasonOverridden, plan.ReasonGateWaiting}

func (s *session) printExplanation(a inspect.Explanation) {
	s.out.Linef(output.Heading, "Node %s", a.Node)
	for _, note := range a.Notes {
		if !slices.Contains(shownWithEntries, note.Reason) || note.Kind == "" {
			s.out.Linef(severityStyles[health.Problem{Reason: note.Reason}.Severity(time.Now())], "  %s: %s", note.Reason, noteText(note))
		}
	}
	brief := indented("ENTRY", "WANTED BY", "SINCE")
	for _, e := range a.Entries {
		switch {
		case !e.Managed && len(e.SetBy) > 0:
			brief.Row(output.Faint, entryText(e.Key, e.Value), "not managed (set by "+strings.Join(e.SetBy, ", ")+")", "-")
		case !e.Managed:
			brief.Row(output.Faint, entryText(e.Key, e.Value), "not managed", "-")
		case unremarkable(e):
			brief.Row(output.Plain, entryText(e.Key, e.Value), e.Sources[0].Source, phrase.Moment(e.Sources[0].Since, time.Now()))
		default:
			s.printEntry(a.Node, e)
		}
	}
	s.printDrains("Pods that are left", a.Drains)
	if len(a.Overrides) > 0 {
		s.section("Overrides")
		table := indented("ENTRY", "UNTIL", "BY", "WHY")
		for _, o := range a.Overrides {
			table.Row(output.Warning, entryText(o.Key, ""), phrase.Moment(o.Until, time.Now()), o.By, output.OrDash(o.Reason))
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
func unremarkable(e inspect.Entry) bool {
	if len(e.Sources) != 1 || e.Kind.Schedules() {
		return false
	}
	only := e.Sources[0]
	return only.Standing == plan.StandingApplied && only.Claim == "" && only.Until.IsZero()
}

func (s *session) printEntry(node string, e inspect.Entry) {
	title, now := entryText(e.Key, e.Value), time.Now()
	if !e.Present && e.Kind != plan.Drain {
		title += " (not on the Node)"
	}
	s.section(title)
	table := indented()
	for _, candidate := range e.Sources {
		style, standing := output.Warning, string(candidate.Standing)
		if candidate.Standing == plan.StandingApplied {
			style = output.Plain
		}
		if candidate.Reason != "" {
			standing += ": " + candidate.Reason
		}
		table.Row(output.Plain, "source", sourceText(candidate.Source, candidate.Claim))
		table.Row(style, "  state", standing)
		if candidate.Value != e.Value {
			table.Row(output.Plain, "  wants", strconv.Quote(output.Shorten(candidate.Value, valueShown)))
		}
		if candidate.Event != nil {
			table.Row(output.Plain, "  event", candidate.Event.ID+" from "+candidate.Event.Source)
		}
		if !candidate.Since.IsZero() {
			table.Row(output.Plain, "  since", phrase.Moment(candidate.Since, now))
		}
		if !candidate.Until.IsZero() {
			table.Row(output.Plain, "  until", phrase.Moment(candidate.Until, now))
		} else if candidate.Standing != inspect.StandingLeaving {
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
	if flag := overrideFlag(e.Key); e.Present && len(e.Sources) > 0 && flag != nil {
		table.Row(output.Faint, "take it off", s.next(slices.Concat([]string{"override", node}, flag, []string{"--for", "2h", "--reason", "WHY"})...))
	}
	s.out.Table(table)
}

func overrideFlag(key inspect.Key) []string {
	switch key.Kind { //nolint:exhaustive // labels and annotations stop no workload
	case plan.Taint:
		return []string{"--taint", key.Name + ":" + string(key.Effect)}
	case plan.Cordon:
		return []string{"--cordon"}
	default:
		return nil
	}
}
