// Package plan is the pure core of labelsync. Compute turns a Node and what its
// sources want into what must change, and why. It has no client and no clock.
package plan

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Input is everything that a plan depends on. Compute does not change it.
type Input struct {
	Instance string
	Now      time.Time
	Node     *corev1.Node
	Prior    Prior
	// Sources that the record names and that are missing here are Frozen.
	Sources []Source
	Gates   []Gate
	// GateHolds keep every gate on the Node shut.
	GateHolds []GateHold
	// Backoff lists entries that another writer keeps undoing. They are left alone for now.
	Backoff []Key
	// Refused gives the API server's reason for each entry that it will not change.
	Refused map[Key]string
	// StartOverrides take their entries off now, whoever set them.
	StartOverrides []Override
	EndOverrides   []Key
	// Version1 plans within the room of a version 1 record, for a watcher that reads no other.
	Version1 bool
	// ManagedFieldsOmitted means that Node lacks its managedFields, which were too large to carry.
	ManagedFieldsOmitted bool
}

// Action is what a Change does.
type Action string

// The actions.
const (
	Add    Action = "add"
	Update Action = "update"
	// Restore sets an owned entry again after someone else changed or removed it.
	Restore Action = "restore"
	Remove  Action = "remove"
	// Lift removes a startup taint through its gate.
	Lift Action = "lift"
)

// Removes reports whether the entry is gone after the action.
func (a Action) Removes() bool { return a == Remove || a == Lift }

// Change is one entry that a plan sets or removes.
type Change struct {
	Entry
	Action Action
	// Previous is the value before, or nil if the entry was missing.
	Previous *string
	Source   SourceID
	Cause    Cause
}

// Standing says what became of one source's want.
type Standing string

// The standings.
const (
	StandingApplied    Standing = "applied"
	StandingFound      Standing = "found" // there first with the same value, so not owned
	StandingConflict   Standing = "conflict"
	StandingFrozen     Standing = "frozen"
	StandingHeld       Standing = "held"
	StandingInvalid    Standing = "invalid"
	StandingRefused    Standing = "refused"
	StandingOverridden Standing = "overridden"
	StandingDraining   Standing = "draining" // a drain is applied once it has finished
)

// Candidate is what one source wants of an entry, and what became of that.
type Candidate struct {
	Source       SourceID
	Value        string
	Standing     Standing
	Reason       string
	Since, Until time.Time
	Cause        Cause
}

// Decision explains one entry that a source names, as it is after the plan.
type Decision struct {
	Entry
	Present bool
	Owned   bool
	// Candidates are in order of precedence.
	Candidates []Candidate
}

// Plan is what one write to a Node changes. Its lists are sorted.
type Plan struct {
	Changes   []Change
	Decisions []Decision
	Notes     []Note
	// Record is the record after the write. RecordText and Seal are its
	// annotation and label; both are empty when nothing is left to remember.
	Record           Record
	RecordText, Seal string
	// RecordChanges means that the Node's annotation or seal differs from those.
	RecordChanges bool
	// Deadline is when the same input would give another plan, or zero.
	Deadline time.Time
}

// Empty reports whether the Node needs no write.
func (p Plan) Empty() bool { return len(p.Changes) == 0 && !p.RecordChanges }

// Fits reports whether the Node can hold the record beside its other annotations.
func (p Plan) Fits(in Input) bool { return annotationBytes(p.After(in)) <= nodeAnnotationBytes }

// NodeChanges leaves out the change to a drain, which only the record shows.
func (p Plan) NodeChanges() []Change {
	return slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool { return c.Key == DrainKey() })
}

// LiftsGate reports whether the plan lifts a startup taint.
func (p Plan) LiftsGate() bool {
	return slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Action == Lift })
}

// After returns the Node as the plan leaves it. The result shares the parts
// that plans never touch with in.Node.
func (p Plan) After(in Input) *corev1.Node {
	node := *in.Node
	node.Labels, node.Annotations = maps.Clone(node.Labels), maps.Clone(node.Annotations)
	node.Spec.Taints = slices.Clone(node.Spec.Taints)
	for _, change := range p.Changes {
		put(&node, change.Entry, !change.Action.Removes())
	}
	if p.RecordChanges {
		put(&node, Entry{RecordKey(in.Instance), p.RecordText}, p.RecordText != "")
		put(&node, Entry{SealKey(in.Instance), p.Seal}, p.Seal != "")
	}
	return &node
}

func put(node *corev1.Node, entry Entry, present bool) {
	switch entry.Key.Kind {
	case Label:
		node.Labels = putText(node.Labels, entry, present)
	case Annotation:
		node.Annotations = putText(node.Annotations, entry, present)
	case Cordon:
		node.Spec.Unschedulable = present
	case Taint:
		node.Spec.Taints = putTaint(node.Spec.Taints, entry, present)
	}
}

func putText(texts map[string]string, entry Entry, present bool) map[string]string {
	if !present {
		delete(texts, entry.Key.Name)
		return texts
	}
	if texts == nil {
		texts = map[string]string{}
	}
	texts[entry.Key.Name] = entry.Value
	return texts
}

func putTaint(taints []corev1.Taint, entry Entry, present bool) []corev1.Taint {
	i := slices.IndexFunc(taints, func(t corev1.Taint) bool { return TaintKey(t.Key, t.Effect) == entry.Key })
	switch {
	case present && i < 0:
		return append(taints, corev1.Taint{Key: entry.Key.Name, Value: entry.Value, Effect: entry.Key.Effect})
	case present:
		taints[i].Value = entry.Value
	case i >= 0:
		return slices.Delete(taints, i, i+1)
	}
	return taints
}
