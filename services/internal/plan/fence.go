package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// ReasonFenced is that of the Event which follows the write of a fence. No note has it.
const ReasonFenced Reason = "Fenced"

// Fences reports whether the entry keeps new Pods off a Node by someone's decision. For a drain, its cordon does.
func (k Key) Fences() bool {
	return k.Kind != Drain && (k.Kind == Cordon || k.Effect == corev1.TaintEffectNoSchedule || k.Evicts()) && !k.OfKubernetes()
}

// OfKubernetes reports whether this is a taint by which Kubernetes or a cloud controller mirrors the Node's state.
func (k Key) OfKubernetes() bool {
	domain, _, _ := strings.Cut(k.Name, "/")
	return k.Kind == Taint && k.Name != corev1.TaintNodeOutOfService && (domain == "node.kubernetes.io" || domain == "node.cloudprovider.kubernetes.io")
}

// TaintsAndCordon lists the entries that the scheduler goes by. It leaves out the taint that repeats a cordon.
func TaintsAndCordon(node *corev1.Node) (entries []Entry) {
	if node.Spec.Unschedulable {
		entries = append(entries, Entry{Key: CordonKey()})
	}
	for _, taint := range node.Spec.Taints {
		if taint.Key != corev1.TaintNodeUnschedulable {
			entries = append(entries, Entry{TaintKey(taint.Key, taint.Effect), taint.Value})
		}
	}
	return entries
}

// SourcesOf lists the sources that wanted the entry at the last write.
func (r Record) SourcesOf(key Key) (sources []RecordedSource) {
	for _, source := range r.Sources {
		if entry, wanted := source.Entry(key); wanted && !entry.Owed {
			sources = append(sources, source)
		}
	}
	return sources
}

// FencedBy lists the sources of the Node's fences, without their claims. The zero ID stands for a fence that
// no source wants, unless that is a startup taint: one that waits at a gate, as the Node's notes say.
func FencedBy(node *corev1.Node, record Record, notes []Note) (owners []SourceID) {
	for _, entry := range TaintsAndCordon(node) {
		if !entry.Key.Fences() {
			continue
		}
		sources := record.SourcesOf(entry.Key)
		for _, source := range sources {
			owners = append(owners, source.identity().Owner())
		}
		gated := slices.ContainsFunc(notes, func(note Note) bool { return note.Reason == ReasonGateWaiting && note.Key == entry.Key })
		if len(sources) == 0 && !gated && !IsUninitializedTaint(entry.Key.Name) {
			owners = append(owners, SourceID{})
		}
	}
	slices.SortFunc(owners, SourceID.compare)
	return slices.Compact(owners)
}

// OverrideArguments are those of the command that takes a taint or cordon off a Node. They are nil for any other entry, and a reserved one.
func OverrideArguments(node string, key Key) []string {
	if key.Kind != Taint && key.Kind != Cordon || ValidateKey(Operator, key) != nil {
		return nil
	}
	entry := []string{"--cordon"}
	if key.Kind == Taint {
		entry = []string{"--taint", key.Name + ":" + string(key.Effect)}
	}
	return slices.Concat([]string{"override", node}, entry, []string{"--for", "2h", "--reason", "WHY"})
}
