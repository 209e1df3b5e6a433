package ui

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// The map has every Node. These bound the rest, and the page counts what it leaves out.
const (
	rowsShown = 100
	// causesShown is for each state.
	causesShown = 5
	// Up to these counts a Node's cell has its name, or is large.
	namedCells, largeCells = 120, 1200
	// ungrouped is no label's key.
	ungrouped = "-"
)

// filterForm is the query of the view's URL.
type filterForm struct{ Name, Selector, Source, State, Group string }

type nodesView struct {
	*page
	Form filterForm
	// GroupKeys and Sources are what the form offers.
	GroupKeys, Sources []string
	// Matching Nodes pass every filter but that of the state. Shown ones pass that too.
	Total, Matching, Shown int
	Counts                 map[inspect.NodeState]int
	Density                string
	Groups                 []nodeGroup
	Causes                 []inspect.CauseGroup
	Rows                   []inspect.NodeSummary
	MoreCauses, MoreRows   int
}

func (nodesView) templateName() string { return "nodes.html" }

// nodeGroup is the Nodes with one value of a label.
type nodeGroup struct {
	Name   string
	Counts map[inspect.NodeState]int
	Cells  []cell
}

type cell struct {
	Name, URL, Title string
	// State is the Node's most pressing one.
	State inspect.NodeState
	// States names them all.
	States string
}

func showNodes(p *page, r *http.Request) view {
	p.Title, p.Tab = "Nodes", "nodes"
	overview, err := p.Overview(r.Context())
	if err != nil {
		return p.fail(http.StatusBadGateway, err)
	}
	p.note(overview)
	query := r.URL.Query()
	v := &nodesView{page: p, Total: len(overview.Nodes), Form: filterForm{
		Name: strings.TrimSpace(query.Get("name")), Selector: query.Get("selector"), Source: query.Get("source"), State: query.Get("state"), Group: query.Get("group"),
	}}
	v.offerChoices(overview)
	filter := inspect.NodeFilter{Name: strings.ToLower(v.Form.Name), Source: v.Form.Source}
	if filter.Selector, err = labels.Parse(v.Form.Selector); err != nil {
		p.fail(http.StatusBadRequest, fmt.Errorf("the selector is not in force: %w", err))
	}
	nodes := filter.Apply(overview.Nodes)
	v.Matching, v.Counts = len(nodes), map[inspect.NodeState]int{}
	for _, state := range inspect.NodeStates {
		v.Counts[state] = len(inspect.NodeFilter{Source: filter.Source, State: state}.Apply(nodes))
	}
	nodes = inspect.NodeFilter{Source: filter.Source, State: inspect.NodeState(v.Form.State)}.Apply(nodes)
	v.Shown = len(nodes)
	v.drawMap(nodes)
	// One state's many causes must not hide another's.
	listed := map[inspect.NodeState]int{}
	for _, group := range inspect.GroupCauses(nodes) {
		if listed[group.State]++; listed[group.State] <= causesShown || v.Form.State != "" && len(v.Causes) < rowsShown {
			v.Causes = append(v.Causes, group)
		} else {
			v.MoreCauses++
		}
	}
	pressing := pressingFirst(nodes)
	v.Rows, v.MoreRows = pressing[:min(len(pressing), rowsShown)], max(len(pressing)-rowsShown, 0)
	return v
}

// pressingFirst leaves out the Nodes that are in no state.
func pressingFirst(nodes []inspect.NodeSummary) []inspect.NodeSummary {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(node inspect.NodeSummary) bool { return len(node.States) == 0 })
	slices.SortStableFunc(nodes, func(a, b inspect.NodeSummary) int {
		return slices.Index(inspect.NodeStates, a.States[0]) - slices.Index(inspect.NodeStates, b.States[0])
	})
	return nodes
}

// offerChoices also offers what the URL has chosen, which may be gone. It groups by zone unless the URL says otherwise.
func (v *nodesView) offerChoices(overview inspect.Overview) {
	keys := map[string]bool{}
	for _, node := range overview.Nodes {
		for key := range node.Labels {
			keys[key] = true
		}
	}
	if v.Form.Group == "" && keys[corev1.LabelTopologyZone] {
		v.Form.Group = corev1.LabelTopologyZone
	}
	v.Form.Group = cmp.Or(v.Form.Group, ungrouped)
	keys[v.Form.Group] = true
	delete(keys, ungrouped)
	delete(keys, plan.SealKey(overview.Instance).Name)
	v.GroupKeys = slices.Sorted(maps.Keys(keys))

	sources := map[string]bool{v.Form.Source: true}
	for _, source := range inspect.SourcesOf(overview.Nodes, inspect.Status{}) {
		sources[source.Name] = true
	}
	delete(sources, "")
	v.Sources = slices.Sorted(maps.Keys(sources))
}

func (v *nodesView) drawMap(nodes []inspect.NodeSummary) {
	switch {
	case len(nodes) <= namedCells:
		v.Density = "named"
	case len(nodes) <= largeCells:
		v.Density = "large"
	default:
		v.Density = "small"
	}
	// No label has this value, and it sorts last.
	const unlabelled = "~"
	byValue := map[string][]inspect.NodeSummary{}
	for _, node := range nodes {
		value, labelled := node.Labels[v.Form.Group]
		if !labelled {
			value = unlabelled
		}
		byValue[value] = append(byValue[value], node)
	}
	for _, value := range slices.Sorted(maps.Keys(byValue)) {
		group := nodeGroup{Name: cmp.Or(value, "(empty)"), Counts: inspect.CountStates(byValue[value])}
		if v.Form.Group == ungrouped {
			group.Name = "All"
		} else if value == unlabelled {
			group.Name = "(no such label)"
		}
		for _, node := range byValue[value] {
			group.Cells = append(group.Cells, v.cellOf(node))
		}
		v.Groups = append(v.Groups, group)
	}
}

func (v *nodesView) cellOf(node inspect.NodeSummary) cell {
	c := cell{Name: node.Name, URL: v.NodeLink(node.Name), Title: node.Name + ": " + v.Otherwise, State: "ok", States: v.Otherwise}
	if v.Partial {
		c.State = "unknown"
	}
	if len(node.States) > 0 {
		names := make([]string, len(node.States))
		for i, state := range node.States {
			names[i] = stateName(state)
		}
		c.State, c.States = node.States[0], strings.Join(names, ", ")
		c.Title = node.Name + ": " + c.States
		if source := node.Causes[0].Source; source != "" {
			c.Title += " (" + source + ")"
		}
	}
	return c
}

// Narrow keeps the view's other filters.
func (v *nodesView) Narrow(state inspect.NodeState, source string) string {
	return v.Link("/", "name", v.Form.Name, "selector", v.Form.Selector, "group", v.Form.Group, "source", source, "state", string(state))
}
