package plan

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// InstanceID is the last path segment of a providerID. Compare it without regard to letter case.
func InstanceID(providerID string) string {
	return providerID[strings.LastIndexByte(providerID, '/')+1:]
}

// OwnLabels says how a selector treats the labels that its own source has set.
type OwnLabels uint8

const (
	// AsAbsent matches the Node as it would be without any of them.
	AsAbsent OwnLabels = iota
	// AsMatching waives each requirement on one of them, unless the label is being removed.
	AsMatching
)

// SelectsDespiteOwnLabels gives a Node that selector does not match a second chance.
// A source that its own labels could deselect would set and remove them in turns.
func (s RecordedSource) SelectsDespiteOwnLabels(selector labels.Selector, node labels.Set, own OwnLabels) bool {
	if own == AsMatching {
		requirements, _ := selector.Requirements()
		return !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
			if r.Matches(node) {
				return false
			}
			entry, _ := s.Entry(LabelKey(r.Key()))
			return !entry.Owned || entry.Leaving
		})
	}
	var others labels.Set
	for _, entry := range s.Entries {
		if entry.Owned && entry.Key.Kind == Label {
			if others == nil {
				others = maps.Clone(node)
			}
			delete(others, entry.Key.Name)
		}
	}
	return others != nil && selector.Matches(others)
}
