package spec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// Changes is a set of kinds of change.
type Changes uint8

// The kinds of change.
const (
	Evict Changes = 1 << iota
	Cordon
	Taint
	Untaint
	Relabel

	// Disruptive changes make a Node active.
	Disruptive = Evict | Cordon | Taint
	// Destructive changes take something off a Node.
	Destructive = Untaint | Relabel
)

// changeNames is in the order of the bits.
var changeNames = []v1alpha1.NodeChange{v1alpha1.ChangeEvict, v1alpha1.ChangeCordon, v1alpha1.ChangeTaint, v1alpha1.ChangeUntaint, v1alpha1.ChangeRelabel}

// ChangesOf passes over names that it does not know.
func ChangesOf(names []v1alpha1.NodeChange) (changes Changes) {
	for bit, name := range changeNames {
		if slices.Contains(names, name) {
			changes |= 1 << bit
		}
	}
	return changes
}

// Names lists the set.
func (c Changes) Names() (names []v1alpha1.NodeChange) {
	for bit, name := range changeNames {
		if c.Has(1 << bit) {
			names = append(names, name)
		}
	}
	return names
}

// Has reports whether the two sets meet.
func (c Changes) Has(other Changes) bool { return c&other != 0 }

// Adding is the change of adding the entry, or none.
func Adding(key plan.Key) Changes {
	switch {
	case key.Evicts():
		return Evict
	case key.Kind == plan.Cordon:
		return Cordon
	case key.Effect == corev1.TaintEffectNoSchedule:
		return Taint
	}
	return 0
}

// Destroying is Untaint, Relabel or none. A repair of drift, a gate's lift and an override are none.
func Destroying(change plan.Change) Changes {
	switch kind := change.Key.Kind; {
	case change.Source.Kind == plan.Operator:
	case kind == plan.Label && (change.Action == plan.Remove || change.Action == plan.Update):
		return Relabel
	case (kind == plan.Taint || kind == plan.Cordon) && change.Action == plan.Remove:
		return Untaint
	}
	return 0
}
