package checker

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Entries maps label:KEY, annotation:KEY, taint:KEY:EFFECT and cordon to their values.
type Entries map[string]string

// Cordon is the key of the cordon.
const Cordon = "cordon"

// Stamp is the annotation in which every writer but labelsync puts a rising
// number. That is how the checker knows who made a version.
const Stamp = "example.com/stamp"

// Record is the annotation in which labelsync keeps its memory of a Node.
const Record = "labelsync.io/record.labelsync"

// EntriesOf includes a taint's timeAdded in its value.
func EntriesOf(node *corev1.Node) Entries {
	entries := Entries{}
	for key, value := range node.Labels {
		entries["label:"+key] = value
	}
	for key, value := range node.Annotations {
		entries["annotation:"+key] = value
	}
	for _, taint := range node.Spec.Taints {
		if taint.TimeAdded != nil {
			taint.Value += " since " + taint.TimeAdded.UTC().String()
		}
		entries["taint:"+taint.Key+":"+string(taint.Effect)] = taint.Value
	}
	if node.Spec.Unschedulable {
		entries[Cordon] = ""
	}
	return entries
}

func (e Entries) has(key string) bool {
	_, present := e[key]
	return present
}

func (e Entries) agrees(other Entries, key string) bool {
	return e[key] == other[key] && e.has(key) == other.has(key)
}

func (e Entries) changedIn(next Entries) []string {
	all := maps.Clone(e)
	maps.Copy(all, next)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return e.agrees(next, key) })
}

func (e Entries) only(keys []string) Entries {
	part := maps.Clone(e)
	maps.DeleteFunc(part, func(key, _ string) bool { return !slices.Contains(keys, key) })
	return part
}

// isBookkeeping picks the record, its seal and a Machine's identity annotations.
func isBookkeeping(key string) bool {
	return key == "annotation:"+Record ||
		key == "label:labelsync.node-restriction.kubernetes.io/seal.labelsync" ||
		strings.HasPrefix(key, "annotation:cluster.x-k8s.io/")
}

func stampOf(node *corev1.Node) int {
	stamp, _ := strconv.Atoi(node.Annotations[Stamp])
	return stamp
}

func reports(node *corev1.Node, condition corev1.NodeConditionType) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}
