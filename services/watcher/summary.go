package watcher

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/services/internal/kube/report"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

const (
	summaryEvery = 2 * time.Second
	// An operator who pauses waits for the summary that confirms it.
	confirmPoll    = 100 * time.Millisecond
	summaryTimeout = 5 * time.Second
)

// publishSummaries keeps the ConfigMap current until ctx ends.
func (m *monitor) publishSummaries(ctx context.Context) {
	writing := health.NewCheck(m.log, "writing the state ConfigMap")
	var (
		summarisedAt time.Time
		seen         int64
	)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		latest := m.controlsSeen(seen)
		if _, listed := m.clusters.names(); time.Since(summarisedAt) >= summaryEvery || latest != seen && listed {
			err := errors.Join(m.publishSummary(ctx, latest), m.dropSpentApprovals(ctx), m.publishNodeBudgets(ctx))
			if ctx.Err() == nil {
				writing.Set(err)
			}
			summarisedAt, seen = time.Now(), latest
		}
	}, confirmPoll)
}

// publishLastSummary tells the next leader exactly whether grants are outstanding.
func (m *monitor) publishLastSummary(ctx context.Context) {
	defer m.metrics.setProblems(nil)
	defer m.metrics.nodeBudgets.latest.Store(nil)
	if m.leading() {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = m.publishSummary(ctx, m.state.Summary().ControlsSeen)
	}
}

// controlsSeen returns the current revision once every Node has been planned with it, and before otherwise.
func (t *term) controlsSeen(before int64) int64 {
	revision := t.controlsRevision.Load()
	names, _ := t.clusters.names()
	for _, name := range names {
		if c := t.clusters.synced(name); revision != before && c != nil && !c.stopped.Load() && !c.planner.AllPlanned() {
			return before
		}
	}
	return revision
}

func (m *monitor) publishSummary(ctx context.Context, controlsSeen int64) error {
	loadErr, now := m.loadPreviousSummary(ctx), time.Now()
	if now.Sub(m.refreshed) >= state.RefreshEvery {
		m.refreshed = now
	}
	summary := state.Summary{Refreshed: toSecond(m.refreshed), ControlsSeen: controlsSeen, ClaimStore: m.sources.ClaimPosition()}
	names, listed := m.clusters.names()
	unserved := 0
	for _, name := range names {
		part := m.summarise(name, now)
		if part.Problem != "" {
			unserved++
		}
		summary.Clusters = append(summary.Clusters, part)
	}
	if !listed {
		summary.Clusters = m.state.Summary().Clusters
		unserved = max(1, len(summary.Clusters))
	}
	m.addProblems(&summary, listed, now)
	m.nodeBudgets = nil
	for _, cluster := range summary.Clusters {
		m.nodeBudgets = append(m.nodeBudgets, cluster.NodeBudgets...)
	}
	m.metrics.nodeBudgets.latest.Store(new(m.nodeBudgets))
	m.metrics.unserved.Set(float64(unserved))
	controls, _ := m.state.Controls()
	m.metrics.setProblems(state.State{Installation: m.installation, Controls: controls, Summary: summary}.ProblemsByCluster(now))
	limitNames(summary.Clusters)
	summary.Fit()
	if loadErr != nil || !m.leading() {
		return loadErr
	}
	ctx, cancel := context.WithTimeout(ctx, summaryTimeout)
	defer cancel()
	return m.state.Publish(ctx, m.installation, summary)
}

func (t *term) dropSpentApprovals(ctx context.Context) error {
	if controls, _ := t.state.Controls(); reflect.DeepEqual(t.remainder(controls.Approvals), controls.Approvals) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, summaryTimeout)
	defer cancel()
	_, err := t.state.EditControls(ctx, func(controls *state.Controls) error {
		controls.Approvals = t.remainder(controls.Approvals)
		return nil
	})
	return err
}

// remainder is what is left of the approvals.
func (t *term) remainder(approvals []state.Approval) (left []state.Approval) {
	names, listed := t.clusters.names()
	for _, approval := range approvals {
		needed := !approval.Lapsed(time.Now()) && (!approval.Taken || !listed || slices.Contains(names, approval.Cluster))
		if c := t.clusters.synced(approval.Cluster); c != nil && needed {
			approval, needed = c.planner.Remainder(approval)
		}
		if needed {
			left = append(left, approval)
		}
	}
	return left
}

func (m *monitor) summarise(name string, now time.Time) state.ClusterSummary {
	part := state.ClusterSummary{Name: name, UID: m.clusters.uid(name), GrantsOut: m.grantsOut(name)}
	reading := []error{m.manager.Err(name), m.controlsHealth.Err(), health.ErrStarting}
	if c := m.clusters.get(name); c != nil {
		reading[2] = c.nodesHealth.Err()
		part.NoWorkers, part.QueueProblem = c.status.noWorkers.Load(), firstFailure(c.conn.Health.Err(), c.status.opening.Err(), c.status.publishing.Err())
		if c.synced.Load() {
			budgets := c.planner.Budgets()
			part.Problems, part.Holds, part.NodeBudgets = m.clusterProblems(c, budgets.Problems, now), budgets.Holds, budgets.Budgets
			m.summariseNodes(c, &part, now)
			c.reporter.RepeatIfDue(func() []report.ActiveNote { return m.activeNotes(c) })
		} else {
			reading = append(reading, health.ErrStarting)
		}
	}
	if part.Problem = firstFailure(reading...); part.Problem == "" && errors.Join(reading...) != nil {
		part.Problem, part.StartingSince = state.NodesNotSynced, m.firstSeen.of(problemKey{cluster: name, reason: health.ReasonStarting}, now)
	}
	return part
}

// firstFailure passes over what is only starting.
func firstFailure(errs ...error) string {
	for _, err := range errs {
		if err != nil && !errors.Is(err, health.ErrStarting) {
			return err.Error()
		}
	}
	return ""
}

func (m *monitor) summariseNodes(c *cluster, part *state.ClusterSummary, now time.Time) {
	var total nodeCounts
	reports := map[plan.Note]*state.Report{}
	for name, node := range c.allStates() {
		for _, note := range total.add(node, now) {
			since := m.sinceOf(c, node, note)
			// A sender's many claims that wait for one budget are one cause.
			if note.Reason == plan.ReasonHeld || note.Reason == plan.ReasonQueued {
				note.Source = note.Source.Owner()
			}
			same := reports[note.Note]
			if same == nil {
				same = &state.Report{Note: note.Note}
				reports[note.Note] = same
			}
			same.Nodes, same.Since = append(same.Nodes, name), plan.Earliest(same.Since, since)
		}
	}
	part.Fenced, part.Usage = new(state.CountFenced(total.fenced)), c.planner.Ledger().Usage()
	part.Nodes, part.Backlog, part.Failing = total.nodes, total.backlog, total.failing
	part.BacklogSince, part.Reports = toSecond(total.oldest), sortReports(reports, now)
}

func sortReports(byNote map[plan.Note]*state.Report, now time.Time) []state.Report {
	reports := make([]state.Report, 0, len(byNote))
	for _, same := range byNote {
		slices.Sort(same.Nodes)
		same.Nodes = slices.Compact(same.Nodes)
		same.Count, same.Since, same.Message = len(same.Nodes), toSecond(same.Since), health.Truncate(same.Message)
		reports = append(reports, *same)
	}
	health.Sort(reports, now, state.Report.Problem)
	return reports
}

func toSecond(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }
