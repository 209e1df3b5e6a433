// Package fields reads and writes the part of a Node's managedFields that covers
// its entries. A Node can rewrite them, so they are hints, never authority.
package fields

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// TaintList stands for spec.taints, which is owned as a whole.
var TaintList = plan.Key{Kind: plan.Taint}

// Of returns the field that holds the entry.
func Of(key plan.Key) plan.Key {
	if key.Kind == plan.Taint {
		return TaintList
	}
	return key
}

// Set is what one managedFields entry names.
type Set struct {
	Keys map[plan.Key]bool
	// Other means that it also names something that is not an entry, or cannot be read.
	Other bool
}

// tree is FieldsV1. structured-merge-diff's fieldpath will not do: it passes over an
// element with an unknown prefix, which must count as Other, and loses every key
// beside a malformed one. For a kubelet's entry it also allocates 16 KiB to these 10.
type tree map[string]tree

// Parse reads one entry of managedFields.
func Parse(entry metav1.ManagedFieldsEntry) Set {
	set := Set{Keys: map[plan.Key]bool{}}
	var root tree
	if entry.APIVersion != "v1" || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &root) != nil {
		set.Other = true
		return set
	}
	set.walk(root, nil)
	return set
}

func (s *Set) walk(node tree, path []string) {
	if len(node) > 0 {
		for name, child := range node {
			s.walk(child, append(path, name))
		}
	} else if key, isEntry := keyAt(path); isEntry {
		s.Keys[key] = true
	} else if len(path) > 0 {
		s.Other = true
	}
}

func keyAt(path []string) (plan.Key, bool) {
	if len(path) == 0 {
		return plan.Key{}, false
	}
	name := strings.TrimPrefix(path[len(path)-1], "f:")
	for _, key := range []plan.Key{plan.LabelKey(name), plan.AnnotationKey(name), TaintList, plan.CordonKey()} {
		if slices.Equal(path, pathOf(key)) {
			return key, true
		}
	}
	return plan.Key{}, false
}

func pathOf(key plan.Key) []string {
	switch key.Kind {
	case plan.Label:
		return []string{"f:metadata", "f:labels", "f:" + key.Name}
	case plan.Annotation:
		return []string{"f:metadata", "f:annotations", "f:" + key.Name}
	case plan.Taint:
		return []string{"f:spec", "f:taints"}
	default:
		return []string{"f:spec", "f:unschedulable"}
	}
}

// Parent names the object or map that holds the key's field.
func Parent(key plan.Key) string {
	path := pathOf(key)
	return path[len(path)-2]
}

// Applied returns the managedFields entry that an apply of these keys would leave.
func Applied(manager string, keys []plan.Key) (metav1.ManagedFieldsEntry, error) {
	root := tree{}
	for _, key := range keys {
		node := root
		for _, name := range pathOf(key) {
			if node[name] == nil {
				node[name] = tree{}
			}
			node = node[name]
		}
	}
	raw, err := json.Marshal(root)
	return metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: "v1",
		FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(raw)),
	}, err
}

// OtherManagers returns the managers, other than ours, that are recorded for the key's field.
func OtherManagers(node *corev1.Node, ours string, key plan.Key) []string {
	var managers []string
	for _, entry := range node.ManagedFields {
		if entry.Manager != ours && Parse(entry).Keys[Of(key)] {
			managers = append(managers, entry.Manager)
		}
	}
	slices.Sort(managers)
	return slices.Compact(managers)
}
