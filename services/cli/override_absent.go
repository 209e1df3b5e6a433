package cli

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/cli/output"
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
	switch kind {
	case plan.Label:
		for name := range node.Labels {
			keys = append(keys, plan.LabelKey(name))
		}
	case plan.Annotation:
		for name := range node.Annotations {
			keys = append(keys, plan.AnnotationKey(name))
		}
	case plan.Taint:
		for _, taint := range node.Spec.Taints {
			keys = append(keys, plan.TaintKey(taint.Key, taint.Effect))
		}
	case plan.Cordon:
		if node.Spec.Unschedulable {
			keys = append(keys, plan.CordonKey())
		}
	}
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
	return fmt.Sprintf("%s; its %ss are: %s", text, a.kind, output.Some(a.Present, len(a.Present), keysShown))
}
