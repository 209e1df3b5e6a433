package fields

import (
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
)

func TestWhatANodeMayForgeCountsAsOther(t *testing.T) {
	labels := func(members string) string { return `{"f:metadata":{"f:labels":{` + members + `}}}` }
	for raw, hasLabel := range map[string]bool{
		labels(`"f:a":{},"x:unknown":{}`): true,
		labels(`"f:a":{},"no prefix":{}`): true,
		labels(`"f:a":{},"k:{":{}`):       true,
		labels(`"f:a":{},".":{}`):         true,
		labels(`"f:a":{".":{}}`):          false,
		labels(`"f:a":1`):                 false,
		labels(`"f:a":{}`) + "x":          false,
		strings.Repeat(`{"f:a":`, 20_000) + "{}" + strings.Repeat("}", 20_000): false,
	} {
		set := Parse(metav1.ManagedFieldsEntry{APIVersion: "v1", FieldsV1: metav1.NewFieldsV1(raw)})
		if !set.Other || set.Keys[plan.LabelKey("a")] != hasLabel {
			t.Errorf("%.80s gave %+v", raw, set)
		}
	}
}

func TestAppliedKeysAreReadBack(t *testing.T) {
	want := map[plan.Key]bool{plan.LabelKey("f:a"): true, plan.AnnotationKey("example.com/b"): true, TaintList: true, plan.CordonKey(): true}
	entry, err := Applied("m", slices.Collect(maps.Keys(want)))
	if set := Parse(entry); err != nil || set.Other || !maps.Equal(set.Keys, want) {
		t.Errorf("got %+v and %v", set, err)
	}
}
