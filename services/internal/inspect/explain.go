package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/kube/fields"
	"github.com/labelsync/labelsync/services/internal/nats/audit"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner"
)

// Explanation says why a Node has each of its entries.
type Explanation struct {
	Node      string     `json:"node"`
	Instance  string     `json:"instance"`
	Entries   []Entry    `json:"entries"`
	Overrides []Override `json:"overrides"`
	Drains    []Drain    `json:"drains"`
	Notes     []Note     `json:"notes"`
	Caveats   []string   `json:"caveats"`
}

// Entry is an entry that the Node has, or that a source names.
type Entry struct {
	Key
	// Value and Present are what the Node has now.
	Value   string `json:"value"`
	Present bool   `json:"present"`
	// Managed means that a source or a gate names the entry, and Owned that labelsync may remove it.
	Managed bool `json:"managed"`
	Owned   bool `json:"owned"`
	// Pending is the change that is due.
	Pending *api.EntryChange `json:"pending,omitempty"`
	Sources []Candidate      `json:"sources"`
	Gates   []Gate           `json:"gates,omitempty"`
	// SetBy lists the field managers of an entry that is not managed.
	SetBy []string `json:"setBy,omitempty"`
}

// Candidate is what one source wants for an entry.
type Candidate struct {
	Source   string        `json:"source"`
	Claim    string        `json:"claim,omitempty"`
	Value    string        `json:"value"`
	Standing plan.Standing `json:"standing"`
	Reason   string        `json:"reason,omitempty"`
	Since    time.Time     `json:"since,omitzero"`
	Until    time.Time     `json:"until,omitzero"`
	Event    *api.EventRef `json:"event,omitempty"`
	// Note and User are a claim's.
	Note string `json:"note,omitempty"`
	User string `json:"user,omitempty"`
}

// Gate is one that will lift a taint.
type Gate struct {
	Source string `json:"source"`
	// Waiting is the check that fails, or empty.
	Waiting string `json:"waiting,omitempty"`
}

// The standings that only an explanation has, as it shows the Node before the plan is written.
const (
	StandingPending plan.Standing = "pending"
	StandingLeaving plan.Standing = "leaving"
)

// MaxExplained bounds the Nodes of one question: under a rule with pick, each is planned among all the others.
const MaxExplained = 200

// Explain plans one Node. The first call starts the caches, and later ones answer from memory.
func (i *Inspector) Explain(ctx context.Context, name string) (Explanation, error) {
	answers, err := i.ExplainAll(ctx, []string{name}, nil)
	if err != nil {
		return Explanation{}, err
	}
	return answers[0], nil
}

// ExplainAll is Explain for the named Nodes and those that selector picks, in order of name. selector may be nil.
func (i *Inspector) ExplainAll(ctx context.Context, names []string, selector labels.Selector) ([]Explanation, error) {
	q, err := i.newQuery(ctx)
	if err != nil {
		return nil, err
	}
	shared, err := q.sharedPlanner()
	if err != nil {
		return nil, err
	}
	q.noteMissingNATS(shared)
	asked := sets.New(names...)
	if selector != nil {
		for _, node := range shared.Nodes().List() {
			if selector.Matches(labels.Set(node.Labels)) {
				asked.Insert(node.Name)
			}
		}
	}
	if len(asked) > MaxExplained {
		return nil, fmt.Errorf("that is %d Nodes, and at most %d are explained at once\nfor a table of them all: %s", len(asked), MaxExplained, i.CommandLine("nodes"))
	}
	plans, err := q.planNodes(ctx, func(ctx context.Context, name string, now time.Time) (planner.Gathered, bool) {
		i.plannerMu.Lock()
		defer i.plannerMu.Unlock()
		shared.sources.SetControls(q.installation.State.Controls, nil)
		shared.Recall(&q.installation.State)
		return shared.Peek(ctx, name, now)
	}, sets.List(asked))
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !slices.ContainsFunc(plans, func(p nodePlan) bool { return p.in.Node.Name == name }) {
			_, err := q.server.Node(ctx, name)
			return nil, cmp.Or(err, fmt.Errorf("the Node %s has only just joined: try again", name))
		}
	}
	answers, drains := make([]Explanation, len(plans)), q.drains(ctx, plans)
	for n, p := range plans {
		answers[n] = q.explain(p)
		answers[n].Drains = slices.DeleteFunc(slices.Clone(drains), func(d Drain) bool { return d.Node != p.in.Node.Name })
	}
	return answers, nil
}

func (q *query) explain(p nodePlan) Explanation {
	name, cluster := p.in.Node.Name, q.options.Cluster
	answer := Explanation{
		Node: name, Instance: q.installation.Instance, Entries: explainEntries(p), Overrides: OverridesOf(p.result.Record.Overrides),
		Notes: []Note{}, Caveats: append(slices.Clone(q.caveats), q.installation.blockers(cluster)...),
	}
	for _, report := range q.installation.writeReports(cluster) {
		if slices.Contains(report.Nodes, name) {
			answer.Notes = append(answer.Notes, noteOf(report.Note))
			showRefusal(answer.Entries, report.Note)
		}
	}
	for _, note := range p.result.Notes {
		answer.Notes = append(answer.Notes, noteOf(note))
	}
	for _, other := range plan.Instances(p.in.Node) {
		if other != q.installation.Instance {
			answer.Caveats = append(answer.Caveats, fmt.Sprintf("the installation %s manages this Node too, and its entries are shown as not managed; see --instance %[1]s", other))
		}
	}
	return answer
}

// shownWithEntries are the reasons that an entry's own sources and gates already give.
var shownWithEntries = []plan.Reason{plan.ReasonConflict, plan.ReasonHeld, plan.ReasonQueued, plan.ReasonOverridden, plan.ReasonGateWaiting}

// OtherNotes leaves out the notes that Entries repeat.
func (e Explanation) OtherNotes() []Note {
	return slices.DeleteFunc(slices.Clone(e.Notes), func(note Note) bool { return slices.Contains(shownWithEntries, note.Reason) && note.Kind != "" })
}

// Plain reports whether one line says all about the entry: nothing manages it, or it is a label or annotation that its one source has set.
func (e Entry) Plain() bool {
	if !e.Managed {
		return true
	}
	return len(e.Sources) == 1 && !e.Kind.Schedules() && e.Sources[0].Standing == plan.StandingApplied
}

// Origin says who wants a Plain entry.
func (e Entry) Origin() string {
	switch {
	case len(e.Sources) > 0:
		return SourceText(e.Sources[0].Source, e.Sources[0].Claim)
	case len(e.SetBy) > 0:
		return "not managed (set by " + strings.Join(e.SetBy, ", ") + ")"
	}
	return "not managed"
}

// SignedNote is the claim's note, with the user who made it.
func (c Candidate) SignedNote() string { return signedNote(c.Note, c.User) }

// showRefusal says beside a change that is due why it does not land.
func showRefusal(entries []Entry, note plan.Note) {
	for _, e := range entries {
		if note.Reason != plan.ReasonRefused || e.Key != Key(note.Key) {
			continue
		}
		for i, candidate := range e.Sources {
			if candidate.Standing == StandingPending || candidate.Standing == StandingLeaving {
				e.Sources[i].Reason = "the API server refuses the change: " + note.Message
			}
		}
	}
}

func explainEntries(p nodePlan) []Entry {
	entries := map[plan.Key]*Entry{}
	entry := func(key plan.Key) *Entry {
		if entries[key] == nil {
			entries[key] = &Entry{Key: Key(key), Sources: []Candidate{}}
			entries[key].Value, entries[key].Present = plan.Lookup(p.in.Node, key)
		}
		return entries[key]
	}
	for _, present := range plan.Entries(p.in.Node) {
		entry(present.Key)
	}
	delete(entries, plan.SealKey(p.in.Instance))
	for _, change := range p.result.Changes {
		entry(change.Key).Pending = new(audit.EntryChange(change))
	}
	for _, decision := range p.result.Decisions {
		e := entry(decision.Key)
		for _, candidate := range decision.Candidates {
			e.Sources = append(e.Sources, candidateOf(p, decision.Key, candidate, e.Pending != nil))
		}
	}
	owners := p.in.Prior.Owners()
	sorted := []Entry{}
	for _, key := range slices.SortedFunc(maps.Keys(entries), func(a, b plan.Key) int {
		return cmp.Or(cmp.Compare(weight(string(a.Kind), string(a.Effect)), weight(string(b.Kind), string(b.Effect))), a.Compare(b))
	}) {
		e := entries[key]
		_, e.Owned = owners[key]
		e.Gates = gatesOf(p, key)
		if e.Pending != nil && len(e.Sources) == 0 && len(e.Gates) == 0 {
			e.Sources = append(e.Sources, lastCandidate(p, key, *e))
		}
		if e.Managed = len(e.Sources)+len(e.Gates) > 0; !e.Managed && key.Kind != plan.Taint {
			e.SetBy = fields.OtherManagers(p.in.Node, p.in.Instance, key)
		}
		sorted = append(sorted, *e)
	}
	return sorted
}

func candidateOf(p nodePlan, key plan.Key, candidate plan.Candidate, pending bool) Candidate {
	shown := Candidate{
		Source: candidate.Source.String(), Claim: candidate.Source.Claim, Value: candidate.Value,
		Standing: candidate.Standing, Reason: candidate.Reason, Until: candidate.Until, Note: candidate.Cause.Note, User: candidate.Cause.User,
	}
	if pending && candidate.Standing == plan.StandingApplied {
		shown.Standing = StandingPending
	}
	// A want that is not on record yet has the plan's own time, which says nothing.
	if recorded, found := recordedEntry(p, candidate.Source, key); found && recorded.Value == candidate.Value {
		shown.Since = recorded.Since
	}
	if candidate.Cause.ID != "" {
		shown.Event = &api.EventRef{Source: candidate.Cause.Source, ID: candidate.Cause.ID}
	}
	return shown
}

func recordedEntry(p nodePlan, id plan.SourceID, key plan.Key) (plan.RecordedEntry, bool) {
	recorded, _ := p.in.Prior.Source(id)
	return recorded.Entry(key)
}

// lastCandidate names the source behind a change that leaves no candidate: a removal, or a taint that is added once.
func lastCandidate(p nodePlan, key plan.Key, e Entry) Candidate {
	change := p.result.Changes[slices.IndexFunc(p.result.Changes, func(c plan.Change) bool { return c.Key == key })]
	shown := Candidate{Source: e.Pending.Source, Claim: e.Pending.Claim, Value: change.Value, Standing: StandingPending, Event: e.Pending.Event, Note: e.Pending.Note, User: e.Pending.User}
	if change.Action.Removes() {
		recorded, _ := recordedEntry(p, change.Source, key)
		shown.Standing, shown.Reason, shown.Value, shown.Since = StandingLeaving, "no source wants it any more", recorded.Value, recorded.Since
	}
	return shown
}

func gatesOf(p nodePlan, key plan.Key) []Gate {
	if _, present := plan.Lookup(p.in.Node, key); !present {
		return nil
	}
	var gates []Gate
	for _, gate := range p.in.Gates {
		if gate.DryRun || !gate.Taint.Covers(key) {
			continue
		}
		shown := Gate{Source: gate.Source.String()}
		for _, note := range p.result.Notes {
			if note.Reason == plan.ReasonGateWaiting && note.Source == gate.Source && note.Key == key {
				shown.Waiting = note.Message
			}
		}
		gates = append(gates, shown)
	}
	slices.SortFunc(gates, func(a, b Gate) int { return cmp.Compare(a.Source, b.Source) })
	return gates
}
