package watcher

import (
	"slices"
	"strings"
	"testing"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

func TestAFenceIsReportedOnceItHasLanded(t *testing.T) {
	cordon := plan.Change{Entry: plan.Entry{Key: plan.CordonKey()}, Action: plan.Restore, Source: plan.SourceID{Kind: plan.Rule, Name: "patch"}}
	adding := plan.Plan{Changes: []plan.Change{cordon, {Entry: plan.Entry{Key: plan.LabelKey("a")}, Action: plan.Add}}}
	removing := plan.Plan{Changes: []plan.Change{{Entry: cordon.Entry, Action: plan.Remove, Previous: new("")}}}
	var f fences
	f.markPublished(adding, "blue")
	f.markPublished(removing, "blue")
	if got := slices.Concat(f.landed(nil), f.landed(removing.Digests("blue"))); len(got) > 0 {
		t.Fatalf("a failed write and a removal gave %v", got)
	}
	got := slices.Concat(f.landed(adding.Digests("blue")), f.landed(adding.Digests("blue")))
	const want = "rule/patch: cordon: restored, as someone had removed it; to take it off: labelsync override n --cordon --for 2h --reason WHY --instance blue --cluster a/b"
	if len(got) != 1 || fenceNote("blue", "a/b", "n", got[0]).String() != want {
		t.Errorf("got %v, want one that reads %q", got, want)
	}
}

func TestReportsNameTheirNodesWhileThereIsRoom(t *testing.T) {
	// Each name takes 64 bytes of the summary.
	report := func(reason plan.Reason) state.Report {
		return state.Report{Note: plan.Note{Reason: reason}, Nodes: slices.Repeat([]string{strings.Repeat("n", 61)}, 1500)}
	}
	reports := []state.Report{report(plan.ReasonHeld), report(plan.ReasonGateWaiting), report(plan.ReasonConflict), report(plan.ReasonWriteFailed)}
	limitNames([]state.ClusterSummary{{Reports: reports}})
	for i, want := range []int{1500, 2048 - 1490 + exampleNodes, exampleNodes, 1500} {
		if got := len(reports[i].Nodes); got != want {
			t.Errorf("%s names %d Nodes, want %d", reports[i].Reason, got, want)
		}
	}
}
