package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

// This file has what several commands show, as JSON and as text. Scripts
// rely on the JSON forms, so those do not follow the core's types.

type keyView struct {
	Kind   string `json:"kind,omitempty"`
	Key    string `json:"key,omitempty"`
	Effect string `json:"effect,omitempty"`
}

func viewKey(key plan.Key) keyView { return keyView{string(key.Kind), key.Name, string(key.Effect)} }

func (k keyView) text(value string) string { return entryText(k.Kind, k.Key, value, k.Effect) }

type overrideView struct {
	keyView
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
}

func overrideViews(overrides []plan.Override) []overrideView {
	views := make([]overrideView, len(overrides))
	for i, o := range overrides {
		views[i] = overrideView{viewKey(o.Key), o.Since, o.Until, o.By, o.Reason}
	}
	return views
}

type noteView struct {
	Reason string `json:"reason"`
	Source string `json:"source,omitempty"`
	Claim  string `json:"claim,omitempty"`
	keyView
	Message string `json:"message"`
}

func viewNote(note plan.Note) noteView {
	return noteView{string(note.Reason), note.Source.String(), note.Source.Claim, viewKey(note.Key), note.Message}
}

func (n noteView) text() string {
	text := n.Message
	if n.Kind != "" {
		text = n.keyView.text("") + ": " + text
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

// reportView is one cause, and the Nodes that have it.
type reportView struct {
	noteView
	Count int `json:"count"`
	// Nodes may be cut short.
	Nodes []string  `json:"nodes"`
	Since time.Time `json:"since,omitzero"`
}

func viewReport(report state.Report) reportView {
	return reportView{viewNote(report.Note), report.Count, report.Nodes, report.Since}
}

// reportsShown keeps a cause that reads differently on each Node from filling the screen.
const reportsShown = 25

func (s *session) printReports(title string, style output.Style, reports []reportView) {
	if len(reports) == 0 {
		return
	}
	s.section(title)
	for _, report := range reports[:min(len(reports), reportsShown)] {
		s.out.Linef(style, "  %s: %s", report.Reason, report.text())
		where := output.Count(report.Count, "Node")
		if !report.Since.IsZero() {
			where += " since " + output.Moment(report.Since, time.Now())
		}
		s.out.Linef(output.Faint, "    on %s: %s", where, output.Some(report.Nodes, report.Count, namesShown))
	}
	if len(reports) > reportsShown {
		s.out.Linef(output.Faint, "  and %d more, see -o json", len(reports)-reportsShown)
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

type holdView struct {
	Source  string   `json:"source"`
	Class   string   `json:"class"`
	Budget  string   `json:"budget"`
	Allowed int      `json:"allowed"`
	Used    int      `json:"used"`
	Count   int      `json:"count"`
	Nodes   []string `json:"nodes"`
}

func holdViews(holds []state.Hold) []holdView {
	views := make([]holdView, len(holds))
	for i, h := range holds {
		views[i] = holdView{h.Source.String(), string(h.Class), h.Budget, h.Allowed, h.Used, h.Count, h.Nodes}
	}
	return views
}

func (s *session) printHolds(title string, holds []holdView) {
	if len(holds) == 0 {
		return
	}
	s.section(title)
	table := indented("SOURCE", "BUDGET", "USED", "HELD", "NODES")
	var commands []string
	for _, h := range holds {
		table.Row(output.Warning, h.Source, h.Class+" "+h.Budget, fmt.Sprintf("%d of %d", h.Used, h.Allowed), strconv.Itoa(h.Count), output.Some(h.Nodes, h.Count, namesShown))
		how := map[bool]string{true: "They go ahead as room frees, or all at once with: ", false: "Those that wait for approval go ahead with: "}
		commands = append(commands, how[state.Class(h.Class).Budgeted()]+s.next("approve", h.Source))
	}
	s.out.Table(table)
	slices.Sort(commands)
	for _, command := range slices.Compact(commands) {
		s.out.Linef(output.Plain, "  %s", command)
	}
}

type pauseView struct {
	// Source and Cluster are empty for all.
	Source  string    `json:"source,omitempty"`
	Cluster string    `json:"cluster,omitempty"`
	Since   time.Time `json:"since"`
	By      string    `json:"by"`
	Reason  string    `json:"reason,omitempty"`
}

// pauseViews leaves out the pauses of other clusters, if one is named.
func pauseViews(pauses []state.Pause, cluster string) []pauseView {
	views := []pauseView{}
	for _, p := range pauses {
		if cluster == "" || p.Cluster == "" || p.Cluster == cluster {
			views = append(views, pauseView{p.Source.String(), p.Cluster, p.Since, p.By, p.Reason})
		}
	}
	return views
}

func (s *session) printPauses(title string, pauses []pauseView) {
	if len(pauses) == 0 {
		return
	}
	s.section(title)
	table := indented("WHAT", "SINCE", "BY", "WHY", "TO END IT")
	for _, p := range pauses {
		scoped := *s
		scoped.cluster = p.Cluster
		table.Row(output.Warning, pauseTarget(p.Source, p.Cluster), output.Moment(p.Since, time.Now()), p.By, output.OrDash(p.Reason), scoped.next(strings.Fields("resume "+p.Source)...))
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
