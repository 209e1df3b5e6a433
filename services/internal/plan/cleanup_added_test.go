package plan_test

import (
	"slices"
	"testing"

	"github.com/labelsync/labelsync/services/internal/plan"
)

func TestCleanupAddedRemovesOnlyWhatLabelsyncBrought(t *testing.T) {
	key := func(name string) plan.Key { return plan.LabelKey("example.com/" + name) }
	s := newScenario(t).byHand(plan.Add, key("adopted"), "v").byHand(plan.Add, key("found"), "v")
	s.sync(
		machine(want(key("machine"), "v"), want(key("shared"), "v")),
		adopting(rule("exported", want(key("adopted"), "v"))),
		rule("plain", want(key("added"), "v"), want(key("found"), "v"), want(key("shared"), "v"), want(key("upstream"), "v")),
	).byHand(plan.Add, plan.AnnotationKey("cluster.x-k8s.io/labels-from-machine"), "example.com/other,example.com/upstream")

	_, result, kept, err := plan.CleanupAdded(s.Node, instance)
	if err != nil || len(result.Changes) != 1 || result.Changes[0].Key != key("added") || !result.RecordChanges {
		t.Errorf("the plan is %+v (%v), want the record and one label removed", result, err)
	}
	want := []plan.Key{key("adopted"), key("machine"), key("shared"), key("upstream")}
	if !slices.EqualFunc(kept, want, func(change plan.Change, key plan.Key) bool { return change.Key == key }) {
		t.Errorf("it keeps %v, want %v", kept, want)
	}
}
