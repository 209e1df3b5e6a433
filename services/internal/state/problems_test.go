package state

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

func TestAFloodOfReportsLeavesOtherSourcesInTheSummary(t *testing.T) {
	now := time.Now()
	report := func(reason plan.Reason, sender string, claim, nodes int) Report {
		source := plan.SourceID{Kind: plan.Sender, Name: sender, Claim: fmt.Sprint(claim)}
		return Report{Note: plan.Note{Reason: reason, Source: source, Message: strings.Repeat("x", health.MaxMessageBytes)}, Count: nodes}
	}
	rare := []Report{report(plan.ReasonConflict, "quiet", 0, 1), report(plan.ReasonConflict, "greedy", 0, 1)}
	reports := slices.Clone(rare)
	for i := range 10_000 {
		reports = append(reports, report(plan.ReasonInvalid, "greedy", i, 10))
	}
	health.Sort(reports, now, Report.Problem)
	summary := Summary{Clusters: []ClusterSummary{{Reports: reports}}}
	summary.Fit()
	first := State{Summary: summary}.ProblemsByCluster(now)[""][:3]
	for _, want := range rare {
		if !slices.ContainsFunc(first, func(p health.Problem) bool { return p.Reason == want.Reason && p.Source == want.Source }) {
			t.Errorf("%s of %s is not among the first problems", want.Reason, want.Source)
		}
	}
	if summary.Clusters[0].MoreReports == 0 {
		t.Error("nothing was cut")
	}
}

func TestWhateverTheStateSaysIsAmissIsNotOK(t *testing.T) {
	now := time.Now()
	inCluster := func(c ClusterSummary) State { return State{Summary: Summary{Clusters: []ClusterSummary{c}}} }
	for name, c := range map[string]struct {
		state State
		want  string
	}{
		"nothing":         {inCluster(ClusterSummary{Nodes: 3}), "ok"},
		"a fresh backlog": {inCluster(ClusterSummary{BacklogSince: now}), "ok"},
		"an old backlog":  {inCluster(ClusterSummary{BacklogSince: now.Add(-time.Hour)}), "error"},
		"starting":        {inCluster(ClusterSummary{Problem: NodesNotSynced}), "starting"},
		"unreadable":      {inCluster(ClusterSummary{Problem: "forbidden"}), "error"},
		"no queue":        {inCluster(ClusterSummary{QueueProblem: "full"}), "error"},
		"no workers":      {inCluster(ClusterSummary{NoWorkers: true}), "error"},
		"failing":         {inCluster(ClusterSummary{Failing: 1}), "error"},
		"all cut":         {inCluster(ClusterSummary{MoreReports: 1}), "warning"},
		"a hold":          {inCluster(ClusterSummary{Holds: []Hold{{Class: Evict}}}), "warning"},
		"a pause":         {State{Controls: Controls{Pauses: []Pause{{}}}}, "warning"},
		"a dry run":       {State{Installation: Installation{DryRun: true}}, "warning"},
	} {
		if got := health.Overall(c.state.ProblemsByCluster(now)[""], now); got != c.want {
			t.Errorf("%s is %s, want %s", name, got, c.want)
		}
	}
}
