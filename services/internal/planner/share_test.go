package planner

import (
	"fmt"
	"reflect"
	"testing"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func sampleNode(name, memory string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{"name": name, "zone": fmt.Sprint("zone-", 1)},
			ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "kubelet", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{}}`)}, {Manager: "bare"}},
		},
		Status: corev1.NodeStatus{Capacity: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memory)}},
	}
}

func TestSharingChangesNoValueAndIsBounded(t *testing.T) {
	s := newSharer()
	for i := range 2 * maxSharedValues {
		name, memory := fmt.Sprint("node-", i), []string{"1Ki", "1024", fmt.Sprint(i)}[i%3]
		node := sampleNode(name, memory)
		if s.share(node); !reflect.DeepEqual(node, sampleNode(name, memory)) {
			t.Fatalf("got %v, want %v", node, sampleNode(name, memory))
		}
	}
	if len(s.texts) > maxSharedValues || len(s.resources) > maxSharedLists {
		t.Errorf("%d texts and %d lists are kept", len(s.texts), len(s.resources))
	}
}

func TestEqualPartsOfNodesAreStoredOnce(t *testing.T) {
	s, a, b := newSharer(), sampleNode("a", "1Ki"), sampleNode("b", "1Ki")
	s.share(a)
	s.share(b)
	for part, shared := range map[string]bool{
		"a label's value": unsafe.StringData(a.Labels["zone"]) == unsafe.StringData(b.Labels["zone"]),
		"managedFields":   a.ManagedFields[0].FieldsV1 == b.ManagedFields[0].FieldsV1,
		"the capacity":    reflect.ValueOf(a.Status.Capacity).Pointer() == reflect.ValueOf(b.Status.Capacity).Pointer(),
	} {
		if !shared {
			t.Errorf("%s is stored twice", part)
		}
	}
}
