package state

import (
	"slices"
	"time"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// ApprovalLifetime keeps an approval that no watcher took up from applying to a later incident.
const ApprovalLifetime = time.Hour

// Controls are what operators have asked for.
type Controls struct {
	// Revision grows with each edit. Summary.ControlsSeen follows it.
	Revision  int64      `json:"revision"`
	Pauses    []Pause    `json:"pauses,omitempty"`
	Approvals []Approval `json:"approvals,omitempty"`
}

// Pause freezes sources: nothing of theirs is added, restored, removed or expired.
type Pause struct {
	// Source is zero for every source, and never names a claim.
	Source plan.SourceID `json:"source,omitzero"`
	// Cluster is empty for every cluster.
	Cluster string    `json:"cluster,omitempty"`
	Since   time.Time `json:"since"`
	By      string    `json:"by,omitempty"`
	Reason  string    `json:"reason,omitempty"`
}

// Approval lets one source past its budget, once, on the Nodes of a Hold.
// The watcher deletes it when they are written.
type Approval struct {
	// ID is unique, such as crypto/rand.Text gives.
	ID      string        `json:"id"`
	Source  plan.SourceID `json:"source"`
	Class   Class         `json:"class"`
	Cluster string        `json:"cluster,omitempty"`
	Nodes   []string      `json:"nodes"`
	At      time.Time     `json:"at"`
	By      string        `json:"by,omitempty"`
	// Changes are the kinds that a Paced approval passes.
	Changes []v1alpha1.NodeChange `json:"changes,omitempty"`
	// Taken marks a Paced approval that a watcher has taken up. It then lasts as long as its rollout, and Nodes has those that are left.
	Taken bool `json:"taken,omitempty"`
}

// Lapsed reports whether the approval is too old to count.
func (a Approval) Lapsed(now time.Time) bool { return !a.Taken && now.Sub(a.At) > ApprovalLifetime }

// Class is the kind of harm that a budget limits.
type Class string

// The classes.
const (
	// Evict is a NoExecute or out-of-service taint, or a drain.
	Evict Class = "evict"
	// Fence is a NoSchedule taint or a cordon.
	Fence Class = "fence"
	// Restore is any entry that a restored store brings back. It has no budget, and needs an approval.
	Restore Class = "restore"
	// ByNodeBudget is whatever a NodeBudget holds. Its approval passes the source's own budgets too.
	ByNodeBudget Class = "nodebudget"
	// Paced is the class of an approval that passes only haltAbove.
	Paced Class = "paced"
	// SelfEviction is an eviction that would leave labelsync unable to work. It needs an approval.
	SelfEviction Class = "self-eviction"
)

// PauseOf returns the pause that covers a source in a cluster. The zero source finds a pause of everything.
func (c Controls) PauseOf(cluster string, source plan.SourceID) (Pause, bool) {
	i := slices.IndexFunc(c.Pauses, func(p Pause) bool {
		return (p.Cluster == "" || p.Cluster == cluster) && (p.Source == plan.SourceID{} || p.Source == source.Owner())
	})
	if i < 0 {
		return Pause{}, false
	}
	return c.Pauses[i], true
}

// Describe says who paused, when and why.
func (p Pause) Describe() string {
	text := "paused since " + p.Since.UTC().Format(time.RFC3339)
	if p.By != "" {
		text += " by " + p.By
	}
	if p.Reason != "" {
		text += ": " + p.Reason
	}
	return text
}
