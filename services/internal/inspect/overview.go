package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

// NodeState is something about a Node that an operator looks for.
type NodeState string

// The states.
const (
	// Failing Nodes have a problem that is an error, such as a refused write.
	Failing NodeState = "failing"
	// Draining Nodes have a drain that has not finished.
	Draining NodeState = "draining"
	// Fenced Nodes have a cordon, or a taint that keeps Pods away and is neither Kubernetes's own nor a startup taint.
	Fenced NodeState = "fenced"
	// NotReady Nodes do not report the condition Ready as true.
	NotReady NodeState = "not-ready"
	// Gated Nodes have a startup taint that a gate has yet to lift.
	Gated NodeState = "gated"
	// Held Nodes have a change that waits for a budget or an approval.
	Held NodeState = "held"
	// Overridden Nodes have an entry that an operator keeps off.
	Overridden NodeState = "overridden"
)

// NodeStates has the most pressing state first.
var NodeStates = []NodeState{Failing, Draining, Fenced, NotReady, Gated, Held, Overridden}

func (s NodeState) rank() int {
	if i := slices.Index(NodeStates, s); i >= 0 {
		return i
	}
	return len(NodeStates)
}

// Overview is the Nodes of one cluster, in order of name.
type Overview struct {
	Instance string        `json:"instance"`
	Nodes    []NodeSummary `json:"nodes"`
	Caveats  []string      `json:"caveats"`
	// Partial means that a Node may wait or fail with no cause shown.
	Partial bool `json:"partial,omitempty"`
}

// Otherwise is the word for a Node that is in no state.
func (o Overview) Otherwise() string {
	if o.Partial {
		return "unknown"
	}
	return "ok"
}

// NodeSummary is a Node's taints, cordon, drains and waits.
type NodeSummary struct {
	Name string `json:"name"`
	// States and Causes are in the order of NodeStates.
	States []NodeState `json:"states"`
	Causes []Cause     `json:"causes"`
	// Sources have any entry on the Node, also a label.
	Sources []string `json:"sources"`
	// Labels are shared with a cache, and must not be changed.
	Labels map[string]string `json:"-"`
}

// Cause is one taint, cordon, drain, wait, fault or override of a Node, and who is behind it.
type Cause struct {
	// State is empty for what puts a Node in none, such as a PreferNoSchedule taint.
	State NodeState `json:"state,omitempty"`
	Key
	Value string `json:"value,omitempty"`
	// Source is empty if labelsync does not manage the entry.
	Source  string `json:"source,omitempty"`
	Claim   string `json:"claim,omitempty"`
	Message string `json:"message,omitempty"`
	// Note and User are a claim's, or an override's.
	Note  string    `json:"note,omitempty"`
	User  string    `json:"user,omitempty"`
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// What is the entry, or empty for a cause that is about none.
func (c Cause) What() string { return c.Text(c.Value) }

// SignedNote is the note, with the user who made it.
func (c Cause) SignedNote() string { return signedNote(c.Note, c.User) }

// Why is the message and the note.
func (c Cause) Why() string { return joinSome("; ", c.Message, c.SignedNote()) }

func joinSome(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// Overview goes by the Nodes, their records and the watcher's summary. It plans
// nothing, so it costs little more than a list of the Nodes.
func (i *Inspector) Overview(ctx context.Context) (Overview, error) {
	installation, err := i.Installation(ctx)
	if err != nil {
		return Overview{}, err
	}
	nodes, caveats, err := i.readNodes(ctx, installation.Instance)
	if err != nil {
		return Overview{}, err
	}
	summary, _ := installation.State.Summary.Cluster(i.options.Cluster)
	answer := overviewOf(nodes, summary, i.options.Clock.Now())
	answer.Instance = installation.Instance
	if err := i.addClaimNotes(ctx, answer.Nodes); err != nil {
		answer.Caveats = append(answer.Caveats, "the notes of claims are unknown: "+phrase.FirstLine(err))
	}
	caveats = append(caveats, installation.summaryCaveats(i.options.Cluster)...)
	answer.Caveats = slices.Insert(answer.Caveats, 0, caveats...)
	answer.Partial = answer.Partial || !installation.State.Installed || installation.Watcher == "" || summary.Problem != ""
	return answer, nil
}

// summaryCaveats say how far the watcher's word on waits and faults can be relied on.
func (i *Installation) summaryCaveats(cluster string) []string {
	if err := i.Require(); err != nil {
		return []string{"waits and faults are unknown: " + phrase.FirstLine(err)}
	}
	if i.Watcher == "" {
		return []string{"no watcher is running, so nothing changes for now; waits and faults are as of " + i.Lease.RenewedAt().UTC().Format(time.RFC3339)}
	}
	return i.blockers(cluster)
}

func overviewOf(nodes []*nodeFacts, summary state.ClusterSummary, now time.Time) Overview {
	reported, caveats := reportedCauses(summary, now)
	answer := Overview{Nodes: make([]NodeSummary, len(nodes)), Caveats: append([]string{}, caveats...), Partial: len(caveats) > 0}
	for n, node := range nodes {
		answer.Nodes[n] = node.summary(reported[node.Name], now)
	}
	slices.SortFunc(answer.Nodes, func(a, b NodeSummary) int { return strings.Compare(a.Name, b.Name) })
	return answer
}

// reportedCauses are the watcher's, by Node. The caveats count the Nodes that it had no room to name.
func reportedCauses(summary state.ClusterSummary, now time.Time) (byNode map[string][]Cause, caveats []string) {
	byNode = map[string][]Cause{}
	unnamed := func(count int, names []string, cause string) {
		if count > len(names) {
			caveats = append(caveats, fmt.Sprintf("the watcher names only %d of the %d Nodes with this cause: %s", len(names), count, cause))
		}
	}
	for _, report := range summary.Reports {
		if report.Reason == plan.ReasonOverridden || report.Reason == plan.ReasonDraining {
			continue // the records have those, also while no watcher runs
		}
		cause := Cause{
			State: stateOf(report, now), Key: Key(report.Key), Source: report.Source.String(), Claim: report.Source.Claim, Message: report.Message, Since: report.Since,
		}
		for _, name := range report.Nodes {
			byNode[name] = append(byNode[name], cause)
		}
		if cause.State != Held || !slices.ContainsFunc(summary.Holds, func(hold state.Hold) bool { return hold.Source == health.Owner(report.Source) }) {
			unnamed(report.Count, report.Nodes, report.String())
		}
	}
	for _, hold := range summary.Holds {
		cause := Cause{State: Held, Source: hold.Source.String(), Message: cmp.Or(hold.Message, fmt.Sprintf("it waits for its %s budget (%s)", hold.Class, hold.Budget))}
		for _, name := range hold.Nodes {
			byNode[name] = withHold(byNode[name], cause, hold.Until)
		}
		unnamed(hold.Count, hold.Nodes, cause.Source+": "+cause.Message)
	}
	if summary.MoreReports > 0 {
		caveats = append(caveats, phrase.Count(summary.MoreReports, "more cause")+" did not fit in the watcher's summary")
	}
	return byNode, caveats
}

// withHold gives a source's held entries their expected end, or adds the hold as a whole if no report names one.
func withHold(causes []Cause, hold Cause, until time.Time) []Cause {
	ofHold := func(c Cause) bool { return c.State == Held && ownerOf(c.Source) == ownerOf(hold.Source) }
	if !slices.ContainsFunc(causes, ofHold) {
		causes = append(causes, hold)
	}
	for i, cause := range causes {
		if ofHold(cause) && until.After(cause.Until) {
			causes[i].Until = until
		}
	}
	return causes
}

func stateOf(report state.Report, now time.Time) NodeState {
	switch {
	case report.Reason == plan.ReasonHeld, report.Reason == plan.ReasonQueued:
		return Held
	case report.Reason == plan.ReasonGateWaiting:
		return Gated
	case report.Reason == plan.ReasonDrainWaiting, report.Reason == plan.ReasonDrainStalled:
		return Draining
	case report.Problem().Severity(now) == health.Error:
		return Failing
	}
	return ""
}

// summary joins what the Node says with what the watcher said a moment earlier.
func (f *nodeFacts) summary(reported []Cause, now time.Time) NodeSummary {
	causes := slices.DeleteFunc(append([]Cause{}, f.causes...), func(c Cause) bool { return c.State == Overridden && !c.Until.After(now) })
	for _, report := range reported {
		if report.State == Gated {
			if !slices.Contains(f.entries, report.Key) {
				continue // it has been lifted since
			}
			causes = slices.DeleteFunc(causes, func(c Cause) bool { return c.Key == report.Key && c.Source == "" })
		}
		if report.State != Draining {
			causes = append(causes, report)
		} else if i := slices.IndexFunc(causes, func(c Cause) bool { return c.State == Draining && c.Source == report.Source && c.Claim == report.Claim }); i >= 0 {
			causes[i].Message = joinSome("; ", causes[i].Message, report.Message)
		}
	}
	slices.SortStableFunc(causes, func(a, b Cause) int { return cmp.Compare(a.State.rank(), b.State.rank()) })
	states := []NodeState{}
	for _, cause := range causes {
		if cause.State != "" && !slices.Contains(states, cause.State) {
			states = append(states, cause.State)
		}
	}
	return NodeSummary{Name: f.Name, States: states, Causes: causes, Sources: f.sources, Labels: f.Labels}
}

// NodeFilter picks Nodes. A field that is zero picks all.
type NodeFilter struct {
	Selector labels.Selector
	// Source may also be a kind of source.
	Source string
	State  NodeState
	// Name is any part of one.
	Name string
}

// Apply keeps the order.
func (f NodeFilter) Apply(nodes []NodeSummary) []NodeSummary {
	picked := []NodeSummary{}
	for _, node := range nodes {
		if (f.Selector == nil || f.Selector.Matches(labels.Set(node.Labels))) && strings.Contains(node.Name, f.Name) && f.picksCause(node) {
			picked = append(picked, node)
		}
	}
	return picked
}

// picksCause takes a source and a state together to mean that the source has put the Node in that state.
func (f NodeFilter) picksCause(node NodeSummary) bool {
	if f.State == "" && (f.Source == "" || slices.ContainsFunc(node.Sources, func(source string) bool { return isOf(source, f.Source) })) {
		return true
	}
	return slices.ContainsFunc(node.Causes, func(c Cause) bool { return (f.State == "" || c.State == f.State) && isOf(c.Source, f.Source) })
}

// isOf reports whether source is the one that filter names, or of its kind. An empty filter names all.
func isOf(source, filter string) bool {
	return filter == "" || source == filter || strings.HasPrefix(source, filter+"/")
}

// CountStates counts a Node under each of its states.
func CountStates(nodes []NodeSummary) map[NodeState]int {
	counts := map[NodeState]int{}
	for _, node := range nodes {
		for _, s := range node.States {
			counts[s]++
		}
	}
	return counts
}
