package watcher

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/services/internal/claim/eventrule"
	"github.com/labelsync/labelsync/services/internal/kube/report"
	"github.com/labelsync/labelsync/services/internal/nats/feed"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

// monitor gathers one term's problems for the summary, the metrics and the EventRules' status.
type monitor struct {
	*term
	otherServices feed.Subscriber
	eventRules    *eventrule.Syncer
	firstSeen     firstSeen
	refreshed     time.Time
	// planned has the clusters whose Nodes have all been planned once.
	planned map[string]bool
	// nodeBudgets are those of the latest summary, in every cluster.
	nodeBudgets []state.NodeBudget
}

func (t *term) newMonitor() *monitor {
	return &monitor{term: t, planned: map[string]bool{}, firstSeen: firstSeen{current: map[problemKey]time.Time{}}, eventRules: eventrule.NewSyncer(eventrule.SyncerOptions{
		Bus: t.conn, Config: t.config, Fleet: t.settings.Fleet.Enabled, Log: t.log, Leading: t.leading,
	})}
}

// addProblems completes a summary of the clusters with the problems of the installation.
func (m *monitor) addProblems(summary *state.Summary, listed bool, now time.Time) {
	problems, failures := slices.Concat(health.FailingChecks(), m.eventRules.Problems(), m.sources.NodeBudgets().Problems()), eventrule.NewFailures()
	for _, item := range m.otherServices.Items(now) {
		problems = append(problems, item.Problem)
		if item.EventRule != "" {
			failures.AddEvent(item.EventRule, item.Problem)
		}
	}
	var blockers []string
	for _, cluster := range summary.Clusters {
		for _, problem := range cluster.Problems {
			failures.AddClaim(problem)
		}
		blockers = append(blockers, cluster.Problem, cluster.QueueProblem)
	}
	m.eventRules.SetFailures(failures)
	// A check whose failure a cluster shows is not listed again for all clusters.
	problems = slices.DeleteFunc(problems, func(p health.Problem) bool {
		return slices.ContainsFunc(blockers, func(blocker string) bool { return blocker != "" && strings.HasSuffix(p.Message, blocker) })
	})
	if !listed {
		problems = append(problems, health.Problem{Reason: health.ReasonStarting, Message: "the watcher is starting: the Clusters have not been listed yet"})
	}
	summary.Problems = m.prepare("", problems, now)
	m.firstSeen.endRound()
}

// clusterProblems are those on no Node. Until every Node has been planned, it is not known that there are no others.
func (m *monitor) clusterProblems(c *cluster, ofBudgets []health.Problem, now time.Time) []health.Problem {
	problems := slices.Concat(c.planner.Problems(), ofBudgets)
	if m.planned[c.name] = m.planned[c.name] || c.planner.AllPlanned(); !m.planned[c.name] {
		problems = append(problems, health.Problem{Reason: health.ReasonStarting, Message: "the watcher is starting: not all Nodes have been planned yet"})
	}
	return m.prepare(c.name, problems, now)
}

// prepare dates, shortens and sorts problems for the summary.
func (m *monitor) prepare(cluster string, problems []health.Problem, now time.Time) []health.Problem {
	for i, p := range problems {
		if p.Since.IsZero() {
			p.Since = m.firstSeen.of(problemKey{cluster: cluster, reason: p.Reason, source: p.Source}, now)
		}
		problems[i].Since, problems[i].Message = toSecond(p.Since), health.Truncate(p.Message)
	}
	health.SortProblems(problems, now)
	return problems
}

// sinceOf counts a wait at a gate from its start, however often what it waits for changes.
func (m *monitor) sinceOf(c *cluster, node *nodeState, note activeNote) time.Time {
	if note.Reason != plan.ReasonGateWaiting {
		return note.since
	}
	return m.firstSeen.of(problemKey{cluster: c.name, reason: note.Reason, node: node.uid, key: note.Key}, note.since)
}

func (m *monitor) activeNotes(c *cluster) (all []report.ActiveNote) {
	for name, node := range c.allStates() {
		for _, note := range activeNotesOf(node) {
			all = append(all, report.ActiveNote{Node: name, UID: node.uid, Note: note.Note, Since: m.sinceOf(c, node, note), StillActive: func() bool {
				return c.state(name) == node && slices.ContainsFunc(activeNotesOf(node), func(n activeNote) bool { return n.Note == note.Note })
			}})
		}
	}
	return all
}

func activeNotesOf(node *nodeState) []activeNote {
	node.mu.Lock()
	defer node.mu.Unlock()
	return node.notes
}

// problemKey is what stays the same about a problem while its message changes.
type problemKey struct {
	cluster string
	reason  plan.Reason
	source  plan.SourceID
	node    types.UID
	key     plan.Key
}

// firstSeen dates the problems that have been in every round since.
type firstSeen struct{ previous, current map[problemKey]time.Time }

// of takes the time to give a problem that is new.
func (f *firstSeen) of(key problemKey, at time.Time) time.Time {
	f.current[key] = cmp.Or(f.previous[key], f.current[key], toSecond(at))
	return f.current[key]
}

func (f *firstSeen) endRound() { f.previous, f.current = f.current, map[problemKey]time.Time{} }
