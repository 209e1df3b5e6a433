package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// ProblemsByCluster turns all that the state says into problems, in the order of
// health.SortProblems. Those of no one cluster are under "", as are all outside a fleet.
func (s State) ProblemsByCluster(now time.Time) map[string][]health.Problem {
	byCluster := map[string][]health.Problem{"": slices.Clone(s.Summary.Problems)}
	if s.Summary.MoreProblems > 0 {
		byCluster[""] = append(byCluster[""], truncated(s.Summary.MoreProblems))
	}
	if s.Installation.DryRun {
		byCluster[""] = append(byCluster[""], health.Problem{Reason: health.ReasonDryRunMode, Message: "it only reports, and nothing is written to Nodes"})
	}
	for _, pause := range s.Controls.Pauses {
		problem := health.Problem{Reason: plan.ReasonPaused, Source: pause.Source, Message: pause.Describe(), Since: pause.Since}
		if pause.Source == (plan.SourceID{}) {
			problem.Message = "everything is " + problem.Message
		}
		byCluster[pause.Cluster] = append(byCluster[pause.Cluster], problem)
	}
	for _, cluster := range s.Summary.Clusters {
		byCluster[cluster.Name] = slices.Concat(byCluster[cluster.Name], cluster.Blockers(), cluster.Problems, cluster.nodeProblems(now))
	}
	for _, problems := range byCluster {
		health.SortProblems(problems, now)
	}
	return byCluster
}

// Blockers are the problems that keep every change in the cluster from being written. The root cause comes first.
func (c ClusterSummary) Blockers() (problems []health.Problem) {
	switch {
	case c.Problem == NodesNotSynced:
		problems = append(problems, health.Problem{Reason: health.ReasonStarting, Message: "the watcher is starting: " + c.Problem, Since: c.StartingSince})
	case c.Problem != "":
		problems = append(problems, health.Problem{Reason: health.ReasonClusterUnreadable, Message: "the watcher has a problem: " + c.Problem})
	}
	switch {
	case c.QueueProblem != "":
		problems = append(problems, health.Problem{Reason: health.ReasonQueueUnavailable, Message: "the watcher cannot queue work: " + c.QueueProblem})
	case c.NoWorkers:
		problems = append(problems, health.Problem{Reason: health.ReasonNoWorkers, Message: "no worker is running, so nothing changes for now"})
	}
	return problems
}

func (c ClusterSummary) nodeProblems(now time.Time) (problems []health.Problem) {
	budgeted := map[plan.SourceID]bool{}
	for _, hold := range c.Holds {
		budgeted[hold.Source] = budgeted[hold.Source] || hold.Class != Restore && hold.Reason != plan.ReasonQueued
		problems = append(problems, hold.problem())
	}
	for _, report := range c.Reports {
		if report.Reason != plan.ReasonQueued && (report.Reason != plan.ReasonHeld || !budgeted[health.Owner(report.Source)]) {
			problems = append(problems, report.Problem())
		}
	}
	// The counts stay exact when the reports behind them are cut.
	if c.Failing > 0 && !slices.ContainsFunc(problems, func(p health.Problem) bool { return p.Severity(now) == health.Error }) {
		problems = append(problems, health.Problem{Reason: plan.ReasonWriteFailed, Message: "writes are failing", Count: c.Failing})
	}
	if c.MoreReports > 0 && len(c.Reports)+len(c.Problems) == 0 {
		problems = append(problems, truncated(c.MoreReports))
	}
	if !c.BacklogSince.IsZero() {
		problems = append(problems, health.Problem{Reason: health.ReasonBacklog, Message: "changes wait for a worker", Since: c.BacklogSince, Count: c.Backlog})
	}
	return problems
}

func (h Hold) problem() health.Problem {
	problem := health.Problem{Reason: cmp.Or(h.Reason, plan.ReasonHeld), Source: h.Source, Message: h.Message, Count: h.Count, Nodes: h.Nodes}
	switch {
	case h.Message != "":
	case h.Class.Budgeted():
		problem.Message = fmt.Sprintf("its %s budget of %s is used up", h.Class, h.Budget)
	default:
		problem.Message = fmt.Sprintf("its changes of the class %s wait for approval", h.Class)
	}
	return problem
}

func truncated(count int) health.Problem {
	return health.Problem{Reason: health.ReasonSummaryTruncated, Message: fmt.Sprintf("%d causes did not fit in the watcher's summary", count)}
}

// Problem is the report in the model of health.
func (r Report) Problem() health.Problem {
	problem := health.OfNote(r.Note, r.Since)
	problem.Count, problem.Nodes = r.Count, r.Nodes
	return problem
}

// Budgeted reports whether a hold of this class ends by itself as room frees.
func (c Class) Budgeted() bool { return c == Evict || c == Fence }
