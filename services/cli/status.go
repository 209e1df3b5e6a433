package cli

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

const reasonsShown = 3

type statusAnswer struct {
	Instance  string `json:"instance"`
	Namespace string `json:"namespace"`
	Version   string `json:"version"`
	DryRun    bool   `json:"dryRun"`
	Fleet     bool   `json:"fleet"`
	// Watcher is empty if none runs. Clusters then show what it knew at WatcherSeen.
	Watcher     string          `json:"watcher"`
	WatcherSeen time.Time       `json:"watcherSeen,omitzero"`
	Pauses      []pauseView     `json:"pauses"`
	Clusters    []clusterStatus `json:"clusters"`
	Caveats     []string        `json:"caveats"`
	// Health is ok, starting, warning or error. It sums up Problems, which has all that the other fields say is amiss.
	Health   string        `json:"health"`
	Problems []problemView `json:"problems"`
}

type clusterStatus struct {
	Name string `json:"name,omitempty"`
	// Problems say why no change is being written.
	Problems     []string       `json:"problems"`
	Nodes        int            `json:"nodes"`
	Backlog      int            `json:"backlog"`
	BacklogSince time.Time      `json:"backlogSince,omitzero"`
	Failing      int            `json:"failing"`
	Holds        []holdView     `json:"holds"`
	Overrides    []nodeOverride `json:"overrides"`
	Reports      []reportView   `json:"reports"`
	MoreReports  int            `json:"moreReports"`
	// Health takes the problems of the whole installation into account.
	Health string `json:"health"`
}

type nodeOverride struct {
	Node string `json:"node"`
	overrideView
}

func statusCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use: "status", GroupID: askGroup, Args: arguments(0, 0),
		Short: "Show the backlog, and all that is failing, held, waiting, paused or overridden",
		Long:  "Show what the watcher knows. It is at most a few seconds old, and needs only the API server.",
		Example: `  labelsync status
  labelsync status -o json | jq '.clusters[].holds'`,
		RunE: s.run(func(ctx context.Context, _ []string) error {
			answer, err := s.status(ctx)
			if err != nil {
				return err
			}
			return s.show(answer, func() { s.printStatus(answer) })
		}),
	}
}

func (s *session) status(ctx context.Context) (statusAnswer, error) {
	site, err := s.requiredInstallation(ctx)
	if err != nil {
		return statusAnswer{}, err
	}
	published := site.state.Installation
	answer := statusAnswer{
		Instance: site.instance, Namespace: site.namespace, Version: published.Version, DryRun: published.DryRun, Fleet: published.Fleet,
		Watcher: site.watcher, WatcherSeen: renewedAt(site.lease).UTC().Truncate(time.Second),
		Pauses: pauseViews(site.state.Controls.Pauses, s.cluster), Clusters: []clusterStatus{}, Caveats: []string{},
	}
	if !site.state.Installed {
		answer.Caveats = append(answer.Caveats, "the watcher has not written its state yet; if this lasts, run: "+s.next("doctor"))
	}
	for _, summary := range site.state.Summary.Clusters {
		if s.cluster == "" || summary.Name == s.cluster {
			answer.Clusters = append(answer.Clusters, viewCluster(site, summary))
		}
	}
	if s.cluster != "" && len(answer.Clusters) == 0 {
		return answer, site.unknownCluster(s.cluster)
	}
	// The Nodes are the truth about overrides, which can be set while no watcher runs.
	if len(answer.Clusters) == 1 && answer.Clusters[0].Name == s.cluster {
		if err := s.readOverrides(ctx, site.instance, &answer.Clusters[0]); err != nil {
			answer.Caveats = append(answer.Caveats, "overrides are shown as the watcher last saw them: "+firstLine(err))
		}
	}
	now := time.Now()
	byCluster := site.problems(s.cluster, now)
	answer.Problems, answer.Health = s.problemViews(byCluster, now), health.Overall(slices.Concat(slices.Collect(maps.Values(byCluster))...), now)
	for i, cluster := range answer.Clusters {
		answer.Clusters[i].Health = health.Overall(slices.Concat(byCluster[""], byCluster[cluster.Name]), now)
	}
	return answer, nil
}

func viewCluster(site *installation, summary state.ClusterSummary) clusterStatus {
	status := clusterStatus{
		Name: summary.Name, Problems: append([]string{}, site.blockers(summary.Name)...), Nodes: summary.Nodes, Backlog: summary.Backlog,
		BacklogSince: summary.BacklogSince, Failing: summary.Failing, Holds: holdViews(summary.Holds),
		Overrides: []nodeOverride{}, Reports: []reportView{}, MoreReports: summary.MoreReports,
	}
	for _, report := range summary.Reports {
		status.Reports = append(status.Reports, viewReport(report))
	}
	return status
}

func (s *session) readOverrides(ctx context.Context, instance string, status *clusterStatus) error {
	records, err := s.records(ctx, instance)
	if err != nil {
		return err
	}
	for _, record := range records {
		for _, view := range overrideViews(record.Overrides) {
			if view.Until.After(time.Now()) {
				status.Overrides = append(status.Overrides, nodeOverride{record.node, view})
			}
		}
	}
	status.Reports = slices.DeleteFunc(status.Reports, func(r reportView) bool { return r.Reason == string(plan.ReasonOverridden) })
	return nil
}

func (s *session) printStatus(a statusAnswer) {
	s.out.Linef(output.Heading, "Installation %s in the namespace %s, version %s", a.Instance, a.Namespace, output.OrDash(a.Version))
	if a.Watcher == "" {
		s.out.Linef(output.Bad, "No watcher is running. What follows is as of %s.", output.Moment(a.WatcherSeen, time.Now()))
	} else {
		s.out.Linef(output.Plain, "The watcher %s leads.", a.Watcher)
	}
	if a.DryRun {
		s.out.Linef(output.Warning, "LABELSYNC_DRY_RUN is set: nothing is written to Nodes.")
	}
	s.printOverview(a)
	s.printPauses("Paused", a.Pauses)
	if a.Fleet || len(a.Clusters) == 0 {
		s.printCluster(clusterStatus{}, a.Problems)
	}
	for _, cluster := range a.Clusters {
		scoped := *s
		scoped.cluster = cluster.Name
		scoped.printCluster(cluster, a.Problems)
	}
	s.printCaveats(a.Caveats)
}

func (s *session) printOverview(a statusAnswer) {
	// Only a fleet has use for the first column.
	first := map[bool]int{false: 1}[a.Fleet]
	table := output.NewTable([]string{"CLUSTER", "NODES", "BACKLOG", "FAILING", "HELD", "HEALTH"}[first:]...)
	for _, c := range a.Clusters {
		style, summary := healthCell(c, a.Problems)
		backlog, held := strconv.Itoa(c.Backlog), 0
		if !c.BacklogSince.IsZero() {
			backlog += " since " + output.Moment(c.BacklogSince, time.Now())
		}
		for _, hold := range c.Holds {
			held += hold.Count
		}
		table.Row(style, []string{c.Name, strconv.Itoa(c.Nodes), backlog, strconv.Itoa(c.Failing), strconv.Itoa(held), summary}[first:]...)
	}
	s.out.Blank()
	s.out.Table(table)
	if slices.ContainsFunc(a.Clusters, func(c clusterStatus) bool { return len(c.Problems) > 0 && c.Health == health.Error.String() }) {
		s.out.Linef(output.Plain, "To find the cause: %s", s.next("doctor"))
	}
}

// healthCell says what blocks the cluster, or else names the worst reasons.
func healthCell(c clusterStatus, problems []problemView) (output.Style, string) {
	problems = slices.DeleteFunc(slices.Clone(problems), func(p problemView) bool {
		return p.severity == health.Info || p.Cluster != "" && p.Cluster != c.Name
	})
	if len(problems) == 0 {
		return output.Plain, c.Health
	}
	slices.SortStableFunc(problems, func(a, b problemView) int { return int(b.severity) - int(a.severity) })
	style := severityStyles[problems[0].severity]
	switch {
	case len(c.Problems) > 0:
		return style, c.Problems[0]
	case c.Failing > 0:
		return style, "writes are failing"
	}
	var reasons []string
	for _, p := range problems {
		if !slices.Contains(reasons, p.Reason) {
			reasons = append(reasons, p.Reason)
		}
	}
	return style, output.Some(reasons, len(reasons), reasonsShown)
}

func (s *session) printCluster(c clusterStatus, problems []problemView) {
	suffix := ""
	if c.Name != "" {
		suffix = " in " + c.Name
	}
	var faults, gates, others []problemView
	for _, p := range problems {
		switch reason := plan.Reason(p.Reason); {
		case p.Cluster != c.Name, c.shownElsewhere(p):
		case reason == plan.ReasonGateWaiting:
			gates = append(gates, p)
		case p.severity == health.Info:
			others = append(others, p)
		default:
			faults = append(faults, p)
		}
	}
	s.printProblems("Problems"+suffix, faults)
	s.printHolds("Held by a budget"+suffix, c.Holds)
	s.printProblems("Gates that are waiting"+suffix, gates)
	if len(c.Overrides) > 0 {
		s.section("Overrides" + suffix)
		table := indented("NODE", "ENTRY", "UNTIL", "BY", "WHY")
		for _, o := range c.Overrides {
			table.Row(output.Warning, o.Node, o.text(""), output.Moment(o.Until, time.Now()), o.By, output.OrDash(o.Reason))
		}
		s.out.Table(table)
	}
	s.printProblems("Also"+suffix, others)
	if c.MoreReports > 0 {
		s.out.Linef(output.Faint, "%s did not fit in the watcher's summary. To see all: %s", output.Count(c.MoreReports, "more cause"), s.next("plan"))
	}
	if troubles := slices.Concat(faults, gates); len(troubles) > 0 && len(troubles[0].Nodes) > 0 {
		s.out.Blank()
		s.out.Linef(output.Faint, "To look at one Node: %s", s.next("explain", troubles[0].Nodes[0]))
	}
}

// shownElsewhere reports whether a table, or the first lines, say the same.
func (c clusterStatus) shownElsewhere(p problemView) bool {
	switch plan.Reason(p.Reason) {
	case plan.ReasonHeld:
		return p.Kind == "" && slices.ContainsFunc(c.Holds, func(h holdView) bool { return h.Source == p.Source })
	case plan.ReasonPaused:
		return p.Count == 0
	case plan.ReasonOverridden:
		return !slices.ContainsFunc(c.Reports, func(r reportView) bool { return r.Reason == p.Reason })
	case health.ReasonBacklog:
		return p.severity == health.Info
	default:
		return p.Reason == string(health.ReasonDryRunMode)
	}
}
