package cli

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/ops/health"
)

func noteText(n inspect.Note) string { return n.Text() }

func sourceText(source, claim string) string { return inspect.SourceText(source, claim) }

// reportsShown keeps a cause that reads differently on each Node from filling the screen.
const reportsShown = 25

var severityStyles = map[health.Severity]output.Style{health.Info: output.Plain, health.Warning: output.Warning, health.Error: output.Bad}

func (s *session) printProblems(title string, problems []inspect.Problem) {
	if len(problems) == 0 {
		return
	}
	s.section(title)
	problems = inspect.GroupProblems(problems)
	for _, p := range problems[:min(len(problems), reportsShown)] {
		s.out.Linef(severityStyles[p.Severity], "  %s: %s", p.Reason, noteText(p.Note))
		var detail []string
		if p.Count > 0 {
			detail = append(detail, "on "+phrase.Count(p.Count, "Node"))
		}
		if !p.Since.IsZero() {
			detail = append(detail, "since "+phrase.Moment(p.Since, time.Now()))
		}
		if len(p.Nodes) > 0 {
			s.out.Linef(output.Faint, "    %s: %s", strings.Join(detail, " "), phrase.Some(p.Nodes, p.Count, phrase.NamesShown))
		} else if len(detail) > 0 {
			s.out.Linef(output.Faint, "    %s", strings.Join(detail, " "))
		}
		if p.Severity > health.Info {
			s.out.Linef(output.Plain, "    next: %s", p.Next)
		}
	}
	s.printOmitted(len(problems) - reportsShown)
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

const valueShown = inspect.ValueShown

func entryText(key inspect.Key, value string) string { return key.Text(value) }

func changeStyle(change api.EntryChange) output.Style {
	switch {
	case change.Value == nil:
		return output.Bad
	case change.Previous == nil:
		return output.Good
	default:
		return output.Warning
	}
}

// valuesShown is how many groups of one key the text shows: a key with a value for each Node would bury the rest.
const valuesShown = 5

func (s *session) printChangeGroups(groups []inspect.ChangeGroup) {
	table := output.NewTable("ACTION", "ENTRY", "SOURCE", "COUNT", "NODES")
	for len(groups) > 0 {
		key := inspect.ChangedKey(groups[0].EntryChange)
		end := slices.IndexFunc(groups, func(g inspect.ChangeGroup) bool { return inspect.ChangedKey(g.EntryChange) != key })
		if end < 0 {
			end = len(groups)
		}
		var rest []string
		for i, group := range groups[:end] {
			if i < valuesShown || end == valuesShown+1 {
				table.Row(changeStyle(group.EntryChange), group.Action, inspect.ChangeText(group.EntryChange), group.Source, strconv.Itoa(len(group.Nodes)), phrase.Names(group.Nodes))
			} else {
				rest = append(rest, group.Nodes...)
			}
		}
		if len(rest) > 0 {
			table.Row(output.Faint, "...", entryText(key, "")+": "+phrase.Count(end-valuesShown, "more change")+", see -o json", "-", strconv.Itoa(len(rest)), phrase.Names(rest))
		}
		groups = groups[end:]
	}
	s.out.Table(table)
}
