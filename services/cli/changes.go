package cli

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// valueShown is how much of a value a line of text shows. Annotations can be long.
const valueShown = 80

// entryText writes an entry as kubectl takes it, after its kind.
func entryText(key inspect.Key, value string) string {
	text := string(key.Kind)
	if key.Name != "" {
		text += " " + key.Name
	}
	if value != "" {
		text += "=" + output.Shorten(value, valueShown)
	}
	if key.Effect != "" {
		text += ":" + string(key.Effect)
	}
	return text
}

func changedKey(change api.EntryChange) inspect.Key {
	return inspect.Key{Kind: plan.Kind(change.Kind), Name: change.Key, Effect: corev1.TaintEffect(change.Effect)}
}

// changeText is the entry that a change sets or removes.
func changeText(change api.EntryChange) string {
	value := cmp.Or(change.Value, change.Previous, new(""))
	text := entryText(changedKey(change), *value)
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

// valuesShown is how many groups of one key the text shows: a key with a value for each Node would bury the rest.
const valuesShown = 5

func (s *session) printChangeGroups(groups []inspect.ChangeGroup) {
	table := output.NewTable("ACTION", "ENTRY", "SOURCE", "COUNT", "NODES")
	for len(groups) > 0 {
		key := changedKey(groups[0].EntryChange)
		end := slices.IndexFunc(groups, func(g inspect.ChangeGroup) bool { return changedKey(g.EntryChange) != key })
		if end < 0 {
			end = len(groups)
		}
		var rest []string
		for i, group := range groups[:end] {
			if i < valuesShown || end == valuesShown+1 {
				table.Row(changeStyle(group.EntryChange), group.Action, changeText(group.EntryChange), group.Source, strconv.Itoa(len(group.Nodes)), phrase.Names(group.Nodes))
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
