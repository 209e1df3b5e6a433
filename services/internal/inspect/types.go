package inspect

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/nats/audit"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

// Key is a plan.Key. Scripts rely on the JSON forms in this package, so those do not follow the core's types.
type Key struct {
	Kind   plan.Kind          `json:"kind,omitempty"`
	Name   string             `json:"key,omitempty"`
	Effect corev1.TaintEffect `json:"effect,omitempty"`
}

// Override keeps an entry off a Node until a time.
type Override struct {
	Key
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
}

// OverridesOf is never nil, nor are the other lists of an answer.
func OverridesOf(overrides []plan.Override) []Override {
	list := make([]Override, len(overrides))
	for i, o := range overrides {
		list[i] = Override{Key(o.Key), o.Since, o.Until, o.By, o.Reason}
	}
	return list
}

// Note is why something is not as a source wants it.
type Note struct {
	Reason plan.Reason `json:"reason"`
	Source string      `json:"source,omitempty"`
	Claim  string      `json:"claim,omitempty"`
	Key
	Message string `json:"message"`
}

func noteOf(note plan.Note) Note {
	return Note{note.Reason, note.Source.String(), note.Source.Claim, Key(note.Key), note.Message}
}

// Report is one cause, and the Nodes that have it.
type Report struct {
	Note
	Count int `json:"count"`
	// Nodes may be cut short.
	Nodes []string  `json:"nodes"`
	Since time.Time `json:"since,omitzero"`
}

func reportOf(report state.Report) Report {
	return Report{noteOf(report.Note), report.Count, report.Nodes, report.Since}
}

// Hold is a budget that keeps changes waiting.
type Hold struct {
	Source  string      `json:"source"`
	Class   state.Class `json:"class"`
	Budget  string      `json:"budget"`
	Allowed int         `json:"allowed"`
	Used    int         `json:"used"`
	Count   int         `json:"count"`
	Nodes   []string    `json:"nodes"`
	// The rest is set where it is not the source's own budget that holds them.
	NodeBudget string      `json:"nodeBudget,omitempty"`
	Limit      string      `json:"limit,omitempty"`
	Reason     plan.Reason `json:"reason,omitempty"`
	Message    string      `json:"message,omitempty"`
	Until      time.Time   `json:"until,omitzero"`
}

// HoldsOf keeps the order.
func HoldsOf(holds []state.Hold) []Hold {
	list := make([]Hold, len(holds))
	for i, h := range holds {
		list[i] = Hold{h.Source.String(), h.Class, h.Budget, h.Allowed, h.Used, h.Count, append([]string{}, h.Nodes...), h.NodeBudget, h.Limit, h.Reason, h.Message, h.Until}
	}
	return list
}

// Pause is an operator's freeze of sources.
type Pause struct {
	// Source and Cluster are empty for all.
	Source  string    `json:"source,omitempty"`
	Cluster string    `json:"cluster,omitempty"`
	Since   time.Time `json:"since"`
	By      string    `json:"by"`
	Reason  string    `json:"reason,omitempty"`
}

// PausesOf leaves out the pauses of other clusters, if one is named.
func PausesOf(pauses []state.Pause, cluster string) []Pause {
	list := []Pause{}
	for _, p := range pauses {
		if cluster == "" || p.Cluster == "" || p.Cluster == cluster {
			list = append(list, Pause{p.Source.String(), p.Cluster, p.Since, p.By, p.Reason})
		}
	}
	return list
}

// ChangesOf has the form of the audit stream.
func ChangesOf(changes []plan.Change) []api.EntryChange {
	public := make([]api.EntryChange, len(changes))
	for i, change := range changes {
		public[i] = audit.EntryChange(change)
	}
	return public
}

// ChangeGroup is one change, and all the Nodes that get it.
type ChangeGroup struct {
	api.EntryChange
	Nodes []string `json:"nodes"`

	evicts bool
}

// ChangeGroups folds the changes of many Nodes.
type ChangeGroups map[string]*ChangeGroup

// Add leaves out a Machine's name and a claim's name and event, which differ
// from Node to Node though the change is the same.
func (g ChangeGroups) Add(node string, changes []plan.Change) {
	for _, change := range changes {
		change.Source, change.Cause = health.Owner(change.Source), plan.Cause{}
		public := audit.EntryChange(change)
		id, _ := json.Marshal(public)
		if g[string(id)] == nil {
			g[string(id)] = &ChangeGroup{EntryChange: public, evicts: change.Key.Evicts()}
		}
		g[string(id)].Nodes = append(g[string(id)].Nodes, node)
	}
}

// weight puts what can stop workloads first.
func weight(kind, effect string) int {
	if effect == "NoExecute" {
		return -1
	}
	return slices.Index([]plan.Kind{plan.Taint, plan.Cordon, plan.Label, plan.Annotation}, plan.Kind(kind))
}

// Sorted puts the most harmful changes first.
func (g ChangeGroups) Sorted() []ChangeGroup {
	groups := make([]ChangeGroup, 0, len(g))
	for _, group := range g {
		slices.Sort(group.Nodes)
		groups = append(groups, *group)
	}
	slices.SortFunc(groups, func(a, b ChangeGroup) int {
		return cmp.Or(
			plan.TrueFirst(a.evicts, b.evicts), cmp.Compare(weight(a.Kind, a.Effect), weight(b.Kind, b.Effect)), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Effect, b.Effect),
			cmp.Compare(len(b.Nodes), len(a.Nodes)), cmp.Compare(a.Nodes[0], b.Nodes[0]),
		)
	})
	return groups
}
