package ui

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/plan"
)

type nodeView struct {
	*page
	Name string
	// Node is zero for one that is gone, which may still have a history.
	Node        inspect.NodeSummary
	Explanation inspect.Explanation
	History     []inspect.HistoryRow
	// NoHistory says why it cannot be read.
	NoHistory string
}

func (nodeView) templateName() string { return "node.html" }

func showNode(p *page, r *http.Request) view {
	ctx, name := r.Context(), r.PathValue("name")
	if err := inspect.CheckNodeName(name); err != nil {
		return p.fail(http.StatusNotFound, err)
	}
	p.Title, p.Tab = name, "nodes"
	overview, err := p.Overview(ctx)
	if err != nil {
		return p.fail(http.StatusBadGateway, err)
	}
	p.note(overview)
	v := &nodeView{page: p, Name: name}
	if i := slices.IndexFunc(overview.Nodes, func(node inspect.NodeSummary) bool { return node.Name == name }); i < 0 {
		p.fail(http.StatusNotFound, fmt.Errorf("there is no Node %s", name))
	} else {
		v.Node = overview.Nodes[i]
		if v.Explanation, err = p.Explain(ctx, name); err != nil {
			p.caveat("its entries cannot be explained: " + phrase.FirstLine(err))
		}
		p.caveat(v.Explanation.Caveats...)
	}
	if v.History, err = p.Timeline(ctx, name); err != nil {
		v.NoHistory = err.Error()
	}
	return v
}

// Commands are those that would change what the Node has or waits for.
func (v *nodeView) Commands() (commands []command) {
	add := func(purpose string, args ...string) {
		if c := (command{purpose, v.CommandLine(args...)}); len(args) > 0 && !slices.Contains(commands, c) {
			commands = append(commands, c)
		}
	}
	for _, cause := range v.Node.Causes {
		switch cause.State {
		case inspect.Fenced:
			add("Take the "+cause.Text("")+" off, and keep it off", plan.OverrideArguments(v.Name, plan.Key(cause.Key))...)
		case inspect.Held:
			add("Let "+cause.Source+" go ahead on every Node that waits", "approve", cause.Source)
		case inspect.Overridden:
			add("End the overrides", "override", v.Name, "--end")
		}
	}
	add("See this in a terminal", "explain", v.Name)
	return commands
}

type command struct{ Purpose, Line string }

// HistoryIsCut reports whether there may be more than the page shows.
func (v *nodeView) HistoryIsCut() bool { return len(v.History) == inspect.TimelineRows }
