package watcher

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/ops"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

const (
	summaryEvery = 2 * time.Second
	// An operator who pauses waits for the summary that confirms it.
	confirmPoll    = 100 * time.Millisecond
	summaryTimeout = 5 * time.Second

	// Commands can work most causes out themselves, and need only examples.
	exampleNodes = 10
)

// publishSummaries keeps the ConfigMap current until ctx ends.
func (t *term) publishSummaries(ctx context.Context) {
	health := ops.NewCondition(t.log, "writing the state ConfigMap")
	var (
		summarisedAt time.Time
		seen         int64
	)
	for ctx.Err() == nil {
		latest := t.controlsSeen(seen)
		if _, listed := t.clusters.names(); time.Since(summarisedAt) >= summaryEvery || latest != seen && listed {
			err := errors.Join(t.publishSummary(ctx, latest), t.dropSpentApprovals(ctx))
			if ctx.Err() == nil {
				health.Set(err)
			}
			summarisedAt, seen = time.Now(), latest
		}
		select {
		case <-ctx.Done():
		case <-time.After(confirmPoll):
		}
	}
}

// publishLastSummary tells the next leader exactly whether grants are outstanding.
func (t *term) publishLastSummary(ctx context.Context) {
	if t.elector.Holds() {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = t.publishSummary(ctx, t.state.Summary().ControlsSeen)
	}
}

// controlsSeen returns the current revision once every Node has been planned with it, and before otherwise.
func (t *term) controlsSeen(before int64) int64 {
	revision := t.controlsRevision.Load()
	names, _ := t.clusters.names()
	for _, name := range names {
		if c := t.clusters.get(name); revision != before && c != nil && c.open.Load() && !c.stopped.Load() && !c.inputs.Swept() {
			return before
		}
	}
	return revision
}

func (t *term) publishSummary(ctx context.Context, controlsSeen int64) error {
	now := time.Now()
	summary := state.Summary{ControlsSeen: controlsSeen, ClaimStore: t.sources.ClaimPosition()}
	names, listed := t.clusters.names()
	unserved := 0
	for _, name := range names {
		part := state.ClusterSummary{Name: name}
		problems := []error{t.crew.Problem(name), t.controlsHealth.Err()}
		if c := t.clusters.get(name); c != nil {
			part, problems = c.summarise(now), append(problems, c.reading.Err())
		}
		if problem := cmp.Or(problems...); errors.Is(problem, ops.ErrStarting) {
			part.Problem = "its Nodes have not been read yet"
		} else if problem != nil {
			part.Problem = problem.Error()
		}
		if part.Problem != "" {
			unserved++
		}
		part.GrantsOut, part.UID = t.grantsOut(name), t.clusters.uid(name)
		summary.Clusters = append(summary.Clusters, part)
	}
	if !listed {
		summary.Clusters = t.state.Summary().Clusters
		unserved = max(1, len(summary.Clusters))
	}
	t.metrics.unserved.Set(float64(unserved))
	summary.Fit()
	if !t.elector.Holds() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, summaryTimeout)
	defer cancel()
	return t.state.Publish(ctx, t.installation, summary)
}

func (t *term) dropSpentApprovals(ctx context.Context) error {
	spent := func(approval state.Approval) bool {
		c := t.clusters.get(approval.Cluster)
		return time.Since(approval.At) > state.ApprovalLifetime || c != nil && c.open.Load() && c.inputs.Ledger().Spent(approval.ID)
	}
	if controls, _ := t.state.Controls(); !slices.ContainsFunc(controls.Approvals, spent) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, summaryTimeout)
	defer cancel()
	_, err := t.state.EditControls(ctx, func(controls *state.Controls) error {
		controls.Approvals = slices.DeleteFunc(controls.Approvals, spent)
		return nil
	})
	return err
}

func (c *cluster) summarise(now time.Time) state.ClusterSummary {
	summary := state.ClusterSummary{Name: c.name, NoWorkers: c.link.noWorkers.Load()}
	for _, problem := range []error{c.link.publishing.Err(), c.link.opening.Err(), c.conn.Health.Err()} {
		if problem != nil && !errors.Is(problem, ops.ErrStarting) {
			summary.QueueProblem = problem.Error()
		}
	}
	if !c.open.Load() {
		return summary
	}
	var total tally
	reports := map[plan.Note]*state.Report{}
	for name, node := range c.states() {
		for _, note := range total.add(node, now) {
			// A sender's many claims that wait for one budget are one cause.
			if note.Reason == plan.ReasonHeld {
				note.Source = note.Source.Owner()
			}
			report := reports[note.Note]
			if report == nil {
				report = &state.Report{Note: note.Note}
				reports[note.Note] = report
			}
			report.Nodes, report.Since = append(report.Nodes, name), earliest(report.Since, note.since)
		}
	}
	summary.Nodes, summary.Backlog, summary.Failing = total.nodes, total.backlog, total.failing
	summary.BacklogSince, summary.Holds, summary.Reports = toSecond(total.oldest), c.inputs.Ledger().Holds(), sortReports(reports)
	return summary
}

func sortReports(byNote map[plan.Note]*state.Report) []state.Report {
	reports := make([]state.Report, 0, len(byNote))
	for _, report := range byNote {
		slices.Sort(report.Nodes)
		report.Nodes = slices.Compact(report.Nodes)
		report.Count, report.Since = len(report.Nodes), toSecond(report.Since)
		if !onlyWatcherKnows(report.Reason) {
			report.Nodes = report.Nodes[:min(report.Count, exampleNodes)]
		}
		reports = append(reports, *report)
	}
	rank := map[bool]int{true: 1}
	slices.SortFunc(reports, func(a, b state.Report) int {
		if order := cmp.Or(rank[a.Reason.Routine()]-rank[b.Reason.Routine()], b.Count-a.Count, cmp.Compare(a.Reason, b.Reason)); order != 0 {
			return order
		}
		return cmp.Compare(a.String(), b.String())
	})
	return reports
}

func onlyWatcherKnows(reason plan.Reason) bool {
	return reason == plan.ReasonWriteFailed || reason == plan.ReasonRefused || reason == plan.ReasonFight
}

func toSecond(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }
