package cli

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/nats/audit"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// valueShown is how much of a value a line of text shows. Annotations can be long.
const valueShown = 80

// entryText writes an entry as kubectl takes it, after its kind.
func entryText(kind, key, value, effect string) string {
	text := kind
	if key != "" {
		text += " " + key
	}
	if value != "" {
		text += "=" + output.Shorten(value, valueShown)
	}
	if effect != "" {
		text += ":" + effect
	}
	return text
}

func planEntryText(entry plan.Entry) string {
	return entryText(string(entry.Key.Kind), entry.Key.Name, entry.Value, string(entry.Key.Effect))
}

// changeText is the entry that a change sets or removes.
func changeText(change api.EntryChange) string {
	value := cmp.Or(change.Value, change.Previous, new(""))
	text := entryText(change.Kind, change.Key, *value, change.Effect)
	if change.Value != nil && change.Previous != nil {
		text += " (was " + strconv.Quote(output.Shorten(*change.Previous, valueShown)) + ")"
	}
	return text
}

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

func publicChanges(changes []plan.Change) []api.EntryChange {
	public := make([]api.EntryChange, len(changes))
	for i, change := range changes {
		public[i] = audit.EntryChange(change)
	}
	return public
}

// changeGroup is one change, and all the Nodes that get it.
type changeGroup struct {
	api.EntryChange
	Nodes []string `json:"nodes"`

	evicts bool
}

// changeGroups folds the changes of many Nodes.
type changeGroups map[string]*changeGroup

// add leaves out a Machine's name and a claim's name and event, which differ
// from Node to Node though the change is the same.
func (g changeGroups) add(node string, changes []plan.Change) {
	for _, change := range changes {
		change.Source, change.Cause = groupedSource(change.Source), plan.Cause{}
		public := audit.EntryChange(change)
		id, _ := json.Marshal(public)
		if g[string(id)] == nil {
			g[string(id)] = &changeGroup{EntryChange: public, evicts: change.Key.Evicts()}
		}
		g[string(id)].Nodes = append(g[string(id)].Nodes, node)
	}
}

func groupedSource(id plan.SourceID) plan.SourceID {
	if id.Kind == plan.Machine {
		return plan.SourceID{Kind: plan.Machine}
	}
	return id.Owner()
}

// weight puts what can stop workloads first.
func weight(kind, effect string) int {
	if effect == "NoExecute" {
		return -1
	}
	return slices.Index([]plan.Kind{plan.Taint, plan.Cordon, plan.Label, plan.Annotation}, plan.Kind(kind))
}

func (g changeGroups) sorted() []changeGroup {
	groups := make([]changeGroup, 0, len(g))
	for _, group := range g {
		slices.Sort(group.Nodes)
		groups = append(groups, *group)
	}
	slices.SortFunc(groups, func(a, b changeGroup) int {
		return cmp.Or(
			trueFirst(a.evicts, b.evicts), cmp.Compare(weight(a.Kind, a.Effect), weight(b.Kind, b.Effect)), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Effect, b.Effect),
			cmp.Compare(len(b.Nodes), len(a.Nodes)), cmp.Compare(a.Nodes[0], b.Nodes[0]),
		)
	})
	return groups
}

// valuesShown is how many groups of one key the text shows: a key with a value for each Node would bury the rest.
const valuesShown = 5

func (s *session) printChangeGroups(groups []changeGroup) {
	table := output.NewTable("ACTION", "ENTRY", "SOURCE", "COUNT", "NODES")
	for len(groups) > 0 {
		first := groups[0]
		end := slices.IndexFunc(groups, func(g changeGroup) bool {
			return g.Kind != first.Kind || g.Key != first.Key || g.Effect != first.Effect
		})
		if end < 0 {
			end = len(groups)
		}
		var rest []string
		for i, group := range groups[:end] {
			if i < valuesShown || end == valuesShown+1 {
				table.Row(changeStyle(group.EntryChange), group.Action, changeText(group.EntryChange), group.Source, strconv.Itoa(len(group.Nodes)), someNames(group.Nodes))
			} else {
				rest = append(rest, group.Nodes...)
			}
		}
		if len(rest) > 0 {
			table.Row(output.Faint, "...", entryText(first.Kind, first.Key, "", first.Effect)+": "+output.Count(end-valuesShown, "more change")+", see -o json", "-", strconv.Itoa(len(rest)), someNames(rest))
		}
		groups = groups[end:]
	}
	s.out.Table(table)
}
