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
)

func noteText(n inspect.Note) string {
	text := n.Message
	if n.Kind != "" {
		text = entryText(n.Key, "") + ": " + text
	}
	if n.Source != "" {
		text = sourceText(n.Source, n.Claim) + ": " + text
	}
	return text
}

func sourceText(source, claim string) string {
	if claim == "" {
		return source
	}
	return source + " (claim " + claim + ")"
}

// reportsShown keeps a cause that reads differently on each Node from filling the screen.
const reportsShown = 25

func (s *session) printReports(title string, reports []inspect.Report) {
	if len(reports) == 0 {
		return
	}
	s.section(title)
	for _, report := range reports[:min(len(reports), reportsShown)] {
		s.out.Linef(output.Plain, "  %s: %s", report.Reason, noteText(report.Note))
		where := phrase.Count(report.Count, "Node")
		if !report.Since.IsZero() {
			where += " since " + phrase.Moment(report.Since, time.Now())
		}
		s.out.Linef(output.Faint, "    on %s: %s", where, phrase.Some(report.Nodes, report.Count, phrase.NamesShown))
	}
	s.printOmitted(len(reports) - reportsShown)
}

func (s *session) printOmitted(count int) {
	if count > 0 {
		s.out.Linef(output.Faint, "  and %d more, see -o json", count)
	}
}

func (s *session) section(title string) {
	s.out.Blank()
	s.out.Linef(output.Heading, "%s", title)
}

func indented(headings ...string) *output.Table {
	table := output.NewTable(headings...)
	table.Indent = "  "
	return table
}

func (s *session) printHolds(title string, holds []inspect.Hold) {
	if len(holds) == 0 {
		return
	}
	s.section(title)
	table := indented("SOURCE", "BUDGET", "USED", "HELD", "NODES")
	var commands []string
	for _, h := range holds {
		table.Row(output.Warning, h.Source, string(h.Class)+" "+h.Budget, fmt.Sprintf("%d of %d", h.Used, h.Allowed), strconv.Itoa(h.Count), phrase.Some(h.Nodes, h.Count, phrase.NamesShown))
		how := map[bool]string{true: "They go ahead as room frees, or all at once with: ", false: "Those that wait for approval go ahead with: "}
		commands = append(commands, how[h.Class.Budgeted()]+s.next("approve", h.Source))
	}
	s.out.Table(table)
	slices.Sort(commands)
	for _, command := range slices.Compact(commands) {
		s.out.Linef(output.Plain, "  %s", command)
	}
}

func (s *session) printPauses(title string, pauses []inspect.Pause) {
	if len(pauses) == 0 {
		return
	}
	s.section(title)
	table := indented("WHAT", "SINCE", "BY", "WHY", "TO END IT")
	for _, p := range pauses {
		table.Row(output.Warning, pauseTarget(p.Source, p.Cluster), phrase.Moment(p.Since, time.Now()), p.By, output.OrDash(p.Reason), s.nextIn(p.Cluster, strings.Fields("resume "+p.Source)...))
	}
	s.out.Table(table)
}

func pauseTarget(source, cluster string) string {
	target := cmp.Or(source, "everything")
	if cluster != "" {
		target += " in " + cluster
	}
	return target
}

func (s *session) printCaveats(caveats []string) {
	if len(caveats) > 0 {
		s.out.Blank()
	}
	for _, caveat := range caveats {
		s.out.Linef(output.Warning, "Note: %s", caveat)
	}
}
