package state

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// A ConfigMap holds 1 MiB, and an approval may repeat the summary's Nodes.
const maxSummaryBytes = 400 << 10

// RefreshEvery is how often a summary that does not change is written again.
const RefreshEvery = time.Minute

// NodesNotSynced is the Problem of a cluster that the watcher is still starting on.
const NodesNotSynced = "its Nodes have not been read yet"

// Summary is what the leading watcher knows.
type Summary struct {
	// Refreshed moves on each RefreshEvery, so that a watcher which cannot write is noticed. An older watcher leaves it zero.
	Refreshed time.Time `json:"refreshed,omitzero"`
	// ControlsSeen is the revision of the controls with which every Node has been planned.
	ControlsSeen int64            `json:"controlsSeen"`
	Clusters     []ClusterSummary `json:"clusters"`
	// ClaimStore is how far the claims have been read, by which the next leader notices a restored store.
	ClaimStore claim.Position `json:"claimStore,omitzero"`
	// Problems are those of no one cluster, in the order of health.SortProblems. MoreProblems counts those that did not fit.
	Problems     []health.Problem `json:"problems,omitempty"`
	MoreProblems int              `json:"moreProblems,omitempty"`
}

// ClusterSummary is the state of one cluster.
type ClusterSummary struct {
	// Name is NAMESPACE/NAME in a fleet, and empty otherwise.
	Name string `json:"name,omitempty"`
	// UID is that of the Cluster object whose claims NATS holds.
	UID types.UID `json:"uid,omitempty"`
	// Problem says why the cluster's Nodes cannot be read, and QueueProblem why no work can be queued.
	Problem      string `json:"problem,omitempty"`
	QueueProblem string `json:"queueProblem,omitempty"`
	NoWorkers    bool   `json:"noWorkers,omitempty"`
	// StartingSince is set while Problem is NodesNotSynced.
	StartingSince time.Time `json:"startingSince,omitzero"`

	Nodes   int `json:"nodes"`
	Backlog int `json:"backlog"`
	Failing int `json:"failing"`
	// BacklogSince is when the oldest waiting change was first planned.
	BacklogSince time.Time `json:"backlogSince,omitzero"`

	// Problems are on no Node. They and Reports are in the order of health.SortProblems. MoreReports counts those of both that did not fit.
	Problems    []health.Problem `json:"problems,omitempty"`
	Reports     []Report         `json:"reports,omitempty"`
	MoreReports int              `json:"moreReports,omitempty"`
	Holds       []Hold           `json:"holds,omitempty"`
	NodeBudgets []NodeBudget     `json:"nodeBudgets,omitempty"`
	// Usage has the limited budgets that are in use and hold nothing back.
	Usage []Hold `json:"usage,omitempty"`
	// Fenced is nil until the Nodes have been read, and from an older watcher.
	Fenced *Fenced `json:"fenced,omitempty"`
	// GrantsOut means that writes which a budget has admitted may be under way.
	GrantsOut bool `json:"grantsOut,omitempty"`
}

// Report is one lasting cause, with the Nodes that have it.
type Report struct {
	plan.Note
	Count int `json:"count"`
	// Nodes is sorted, and may be cut short.
	Nodes []string `json:"nodes"`
	// Since is when the watcher first saw the cause on any of them.
	Since time.Time `json:"since"`
}

// Hold is a budget that keeps changes waiting.
type Hold struct {
	Source plan.SourceID `json:"source"`
	Class  Class         `json:"class"`
	// Budget is as written, such as "10%". It comes to Allowed Nodes, and Used are taken.
	Budget  string `json:"budget"`
	Allowed int    `json:"allowed"`
	Used    int    `json:"used"`
	Count   int    `json:"count"`
	// Nodes has the oldest first, and may be cut short.
	Nodes []string `json:"nodes"`
	// NodeBudget names the one that holds them, and Limit its field, unless it holds all that it covers.
	NodeBudget string `json:"nodeBudget,omitempty"`
	Limit      string `json:"limit,omitempty"`
	// Changes are the kinds that the source waits to make on those Nodes.
	Changes []v1alpha1.NodeChange `json:"changes,omitempty"`
	// Reason and Message are set unless it is the source's own budget that holds them. Until is when that is expected to end, if that is known.
	Reason  plan.Reason `json:"reason,omitempty"`
	Message string      `json:"message,omitempty"`
	Until   time.Time   `json:"until,omitzero"`
}

// Cluster returns the part about one cluster.
func (s Summary) Cluster(name string) (ClusterSummary, bool) {
	for _, cluster := range s.Clusters {
		if cluster.Name == name {
			return cluster, true
		}
	}
	return ClusterSummary{}, false
}

// Fit shortens the summary's lists until it fits the ConfigMap. Counts stay exact.
func (s *Summary) Fit() {
	for most := 1 << 15; most > 0; most /= 2 {
		// The installation's own problems are one list, however many clusters there are.
		s.Problems = keep(s.Problems, max(most/64, 16), &s.MoreProblems)
		for i := range s.Clusters {
			s.Clusters[i].cut(most)
		}
		if text, _ := json.Marshal(s); len(text) <= maxSummaryBytes {
			return
		}
	}
}

// cut favours holds, as only the Nodes listed there can be approved.
func (c *ClusterSummary) cut(most int) {
	c.Holds, c.Usage = c.Holds[:min(len(c.Holds), most)], c.Usage[:min(len(c.Usage), most/64)]
	if c.Fenced != nil {
		c.Fenced.BySource = c.Fenced.BySource[:min(len(c.Fenced.BySource), most/64)]
	}
	for i := range c.Holds {
		c.Holds[i].Nodes = c.Holds[i].Nodes[:min(len(c.Holds[i].Nodes), most)]
	}
	c.NodeBudgets = c.NodeBudgets[:min(len(c.NodeBudgets), most)]
	for i := range c.NodeBudgets {
		c.NodeBudgets[i].ActiveNodes = c.NodeBudgets[i].ActiveNodes[:min(len(c.NodeBudgets[i].ActiveNodes), max(most/16, 1))]
	}
	c.Reports, c.Problems = keep(c.Reports, most/64, &c.MoreReports), keep(c.Problems, most/64, &c.MoreReports)
	for i := range c.Reports {
		c.Reports[i].Nodes = c.Reports[i].Nodes[:min(len(c.Reports[i].Nodes), max(most/16, 1))]
	}
}

// keep returns the first of list, and adds the number of the others to more.
func keep[T Report | health.Problem](list []T, most int, more *int) []T {
	kept := min(len(list), most)
	*more += len(list) - kept
	return list[:kept]
}
