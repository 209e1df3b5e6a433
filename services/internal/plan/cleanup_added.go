package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// CleanupAdded is a Cleanup that removes only what labelsync itself brought and no Machine wants.
// The record does not say which entries were there first, so all those of a source that adopts stay.
// kept are the removals that it leaves out.
func CleanupAdded(node *corev1.Node, instance string) (in Input, result Plan, kept []Change, err error) {
	if in, result, err = Cleanup(node, instance, true); err != nil {
		return in, result, nil, err
	}
	stays := SyncedByClusterAPI(node)
	for _, source := range in.Prior.Sources {
		for _, entry := range source.Entries {
			stays[entry.Key] = stays[entry.Key] || source.Adopt
		}
	}
	kept = slices.DeleteFunc(slices.Clone(result.Changes), func(change Change) bool { return !stays[change.Key] })
	result.Changes = slices.DeleteFunc(result.Changes, func(change Change) bool { return stays[change.Key] })
	return in, result, kept, nil
}

// SyncedByClusterAPI has the entries that Cluster API's own controller has noted as the Machine's.
func SyncedByClusterAPI(node *corev1.Node) map[Key]bool {
	synced := map[Key]bool{}
	for name := range strings.SplitSeq(node.Annotations["cluster.x-k8s.io/labels-from-machine"], ",") {
		synced[LabelKey(name)] = true
	}
	for name := range strings.SplitSeq(node.Annotations["cluster.x-k8s.io/annotations-from-machine"], ",") {
		synced[AnnotationKey(name)] = true
	}
	for taint := range strings.SplitSeq(node.Annotations[TaintsInitialized.Key.Name], ",") {
		name, effect, _ := strings.Cut(taint, ":")
		synced[TaintKey(name, corev1.TaintEffect(effect))] = true
	}
	return synced
}
