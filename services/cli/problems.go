package cli

import (
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

// staleAfter lets the watcher miss one refresh of its summary.
const staleAfter = 2*state.RefreshEvery + 30*time.Second

var severityStyles = map[health.Severity]output.Style{health.Info: output.Plain, health.Warning: output.Warning, health.Error: output.Bad}

// problemView is a health.Problem as status and doctor show it.
type problemView struct {
	// Severity is info, warning or error.
	Severity string `json:"severity"`
	// Cluster is empty outside a fleet, and for a problem of the whole installation.
	Cluster string `json:"cluster,omitempty"`
	noteView
	Next  string    `json:"next"`
	Since time.Time `json:"since,omitzero"`
	Count int       `json:"count,omitempty"`
	Nodes []string  `json:"nodes,omitempty"`

	severity health.Severity
}

// watcherProblems are those that a watcher cannot report itself.
func (i *installation) watcherProblems() []health.Problem {
	if i.hidden != nil {
		return nil
	}
	if i.watcher == "" {
		return []health.Problem{{Reason: health.ReasonNoWatcher, Message: "no watcher is running, so nothing changes for now"}}
	}
	// Both times are by a watcher's clock. An older watcher does not refresh its summary.
	refreshed, acquired := i.state.Summary.Refreshed, ptr.Deref(i.lease.Spec.AcquireTime, metav1.MicroTime{}).UTC().Truncate(time.Second)
	switch {
	case !i.state.Installed, !refreshed.IsZero() && refreshed.Before(acquired):
		return []health.Problem{{Reason: health.ReasonStarting, Message: "the watcher is starting: it has not written its state yet", Since: acquired}}
	case !refreshed.IsZero() && renewedAt(i.lease).Sub(refreshed) > staleAfter:
		return []health.Problem{{Reason: health.ReasonSummaryStale, Message: "the watcher has stopped writing its state, so all else may be out of date", Since: refreshed}}
	}
	return nil
}

// problems are by cluster, with those of the whole installation under "". If a cluster is named, the others are left out.
func (i *installation) problems(cluster string, now time.Time) map[string][]health.Problem {
	byCluster := i.state.ProblemsByCluster(now)
	byCluster[""] = append(i.watcherProblems(), byCluster[""]...)
	maps.DeleteFunc(byCluster, func(name string, _ []health.Problem) bool { return cluster != "" && name != "" && name != cluster })
	return byCluster
}

// blockers say why a change that is due might not be written.
func (i *installation) blockers(cluster string) []string {
	summary, _ := i.state.Summary.Cluster(cluster)
	if all := append(i.watcherProblems(), summary.Blockers()...); len(all) > 0 {
		return []string{all[0].Message}
	}
	return nil
}

func (s *session) problemViews(byCluster map[string][]health.Problem, now time.Time) []problemView {
	views := []problemView{}
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		scoped := *s
		scoped.cluster = cluster
		for _, p := range byCluster[cluster] {
			view := problemView{
				Cluster: cluster, noteView: viewNote(plan.Note{Reason: p.Reason, Source: p.Source, Key: p.Key, Message: p.Message}),
				Next: p.NextStep(scoped.next), Since: p.Since, Count: p.Count, Nodes: p.Nodes, severity: p.Severity(now),
			}
			view.Severity = view.severity.String()
			// A pause that is on no Node is an operator's, which resume ends.
			if p.Reason == plan.ReasonPaused && p.Count == 0 && p.Next == "" {
				view.Next = scoped.next(strings.Fields("resume " + p.Source.String())...)
			}
			views = append(views, view)
		}
	}
	return views
}

func (s *session) printProblems(title string, problems []problemView) {
	if len(problems) == 0 {
		return
	}
	s.section(title)
	for _, p := range problems[:min(len(problems), reportsShown)] {
		s.out.Linef(severityStyles[p.severity], "  %s: %s", p.Reason, p.text())
		var detail []string
		if p.Count > 0 {
			detail = append(detail, "on "+output.Count(p.Count, "Node"))
		}
		if !p.Since.IsZero() {
			detail = append(detail, "since "+output.Moment(p.Since, time.Now()))
		}
		if len(p.Nodes) > 0 {
			s.out.Linef(output.Faint, "    %s: %s", strings.Join(detail, " "), output.Some(p.Nodes, p.Count, namesShown))
		} else if len(detail) > 0 {
			s.out.Linef(output.Faint, "    %s", strings.Join(detail, " "))
		}
		if p.severity > health.Info {
			s.out.Linef(output.Plain, "    next: %s", p.Next)
		}
	}
	if len(problems) > reportsShown {
		s.out.Linef(output.Faint, "  and %d more, see -o json", len(problems)-reportsShown)
	}
}
