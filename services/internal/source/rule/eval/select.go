package eval

import (
	"maps"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// Selects does not hold a rule's own labels against it, or it would set and remove them in turns.
func (e *Evaluation) Selects(rule *spec.Rule) bool {
	if rule.Nodes.Matches(labels.Set(e.Node.Labels)) {
		return true
	}
	recorded, _ := e.Record.Source(rule.ID)
	var others labels.Set
	for _, entry := range recorded.Entries {
		if entry.Owned && entry.Key.Kind == plan.Label {
			if others == nil {
				others = maps.Clone(e.Node.Labels)
			}
			delete(others, entry.Key.Name)
		}
	}
	return others != nil && rule.Nodes.Matches(others)
}
