package planner

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The tables start afresh when full, so values that are not shared after all cannot pile up.
const (
	maxSharedValues = 2048
	maxSharedBytes  = 4096
	maxSharedLists  = 32
)

// sharer lets cached Nodes point at one copy of what they have in common, which
// is most of a Node. That is safe because nothing changes a cached Node. Package unique
// cannot share maps, and forgets a string at the next collection: see BenchmarkCachedNodes.
type sharer struct {
	mu        sync.Mutex
	texts     table[string]
	fields    table[*metav1.FieldsV1]
	resources []corev1.ResourceList
}

type table[V string | *metav1.FieldsV1] map[string]V

func newSharer() *sharer {
	return &sharer{texts: table[string]{}, fields: table[*metav1.FieldsV1]{}}
}

// first returns the first value that was offered with that content.
func (t table[V]) first(content string, offered V) V {
	if known, found := t[content]; found {
		return known
	}
	if len(t) == maxSharedValues {
		clear(t)
	}
	if len(content) <= maxSharedBytes {
		t[content] = offered
	}
	return offered
}

// share changes no value in the Node, only where it is stored.
func (s *sharer) share(node *corev1.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, texts := range []map[string]string{node.Labels, node.Annotations} {
		for key, value := range texts {
			// Assigning to a string key replaces the stored key too.
			texts[s.texts.first(key, key)] = s.texts.first(value, value)
		}
	}
	visitTexts(node, func(text *string) { *text = s.texts.first(*text, *text) })
	for i, entry := range node.ManagedFields {
		if entry.FieldsV1 != nil {
			node.ManagedFields[i].FieldsV1 = s.fields.first(entry.FieldsV1.GetRawString(), entry.FieldsV1)
		}
	}
	status := &node.Status
	status.Capacity, status.Allocatable = s.sharedResources(status.Capacity), s.sharedResources(status.Allocatable)
}

// visitTexts visits the string fields that tend to be equal between Nodes.
func visitTexts(node *corev1.Node, visit func(*string)) {
	each := func(texts ...*string) {
		for _, text := range texts {
			visit(text)
		}
	}
	for i := range node.ManagedFields {
		entry := &node.ManagedFields[i]
		each(&entry.Manager, (*string)(&entry.Operation), &entry.APIVersion, &entry.FieldsType, &entry.Subresource)
	}
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		each(&taint.Key, &taint.Value, (*string)(&taint.Effect))
	}
	for i := range node.Status.Conditions {
		condition := &node.Status.Conditions[i]
		each((*string)(&condition.Type), (*string)(&condition.Status), &condition.Reason, &condition.Message)
	}
	info := &node.Status.NodeInfo
	each(&info.KernelVersion, &info.OSImage, &info.ContainerRuntimeVersion, &info.KubeletVersion, &info.OperatingSystem, &info.Architecture)
}

func (s *sharer) sharedResources(list corev1.ResourceList) corev1.ResourceList {
	if len(list) == 0 {
		return list
	}
	// Expressions see the text, in which 1Ki and 1024 differ.
	same := func(a, b resource.Quantity) bool { return a.Format == b.Format && a.Equal(b) }
	if i := slices.IndexFunc(s.resources, func(known corev1.ResourceList) bool { return maps.EqualFunc(known, list, same) }); i >= 0 {
		return s.resources[i]
	}
	if len(s.resources) == maxSharedLists {
		s.resources = nil
	}
	s.resources = append(s.resources, list)
	return list
}
