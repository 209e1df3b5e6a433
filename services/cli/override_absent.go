package cli

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// keysShown is enough for all the labels of an ordinary Node.
const keysShown = 40

// absentEntry is an overridden entry that the Node does not have, which may be a typo.
type absentEntry struct {
	Entry string `json:"entry"`
	// Present has the keys of that kind that the Node does have.
	Present []string `json:"present"`

	kind plan.Kind
}

// absentEntries leaves out an entry that an earlier override took off.
func absentEntries(in plan.Input) []absentEntry {
	absent := []absentEntry{}
	for _, started := range in.StartOverrides {
		keys := keysOn(in.Node, started.Key.Kind)
		renewed := slices.ContainsFunc(in.Prior.Overrides, func(o plan.Override) bool { return o.Key.Covers(started.Key) || started.Key.Covers(o.Key) })
		if renewed || slices.ContainsFunc(keys, started.Key.Covers) {
			continue
		}
		entry := absentEntry{Entry: started.Key.String(), Present: []string{}, kind: started.Key.Kind}
		for _, key := range keys {
			if key != plan.RecordKey(in.Instance) && key != plan.SealKey(in.Instance) {
				entry.Present = append(entry.Present, keyArgument(key))
			}
		}
		absent = append(absent, entry)
	}
	return absent
}

func keysOn(node *corev1.Node, kind plan.Kind) (keys []plan.Key) {
	for _, entry := range plan.Entries(node) {
		keys = append(keys, entry.Key)
	}
	for name := range node.Annotations {
		keys = append(keys, plan.AnnotationKey(name))
	}
	keys = slices.DeleteFunc(keys, func(key plan.Key) bool { return key.Kind != kind })
	slices.SortFunc(keys, plan.Key.Compare)
	return keys
}

// keyArgument is the key as its flag takes it.
func keyArgument(key plan.Key) string {
	if key.Effect != "" {
		return key.Name + ":" + string(key.Effect)
	}
	return key.Name
}

func (a absentEntry) warning(node string) string {
	text := fmt.Sprintf("%s has no %s, so nothing was taken off", node, a.Entry)
	if len(a.Present) == 0 {
		return text
	}
	return fmt.Sprintf("%s; its %ss are: %s", text, a.kind, phrase.Some(a.Present, len(a.Present), keysShown))
}
