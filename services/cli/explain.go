package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/kube/fields"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule"
)

type explanation struct {
	Node      string           `json:"node"`
	Instance  string           `json:"instance"`
	Entries   []explainedEntry `json:"entries"`
	Overrides []overrideView   `json:"overrides"`
	Notes     []noteView       `json:"notes"`
	Caveats   []string         `json:"caveats"`
}

// explainedEntry is an entry that the Node has, or that a source names.
type explainedEntry struct {
	keyView
	// Value and Present are what the Node has now.
	Value   string `json:"value"`
	Present bool   `json:"present"`
	// Managed means that a source or a gate names the entry, and Owned that labelsync may remove it.
	Managed bool `json:"managed"`
	Owned   bool `json:"owned"`
	// Pending is the change that is due.
	Pending *api.EntryChange `json:"pending,omitempty"`
	Sources []stakeView      `json:"sources"`
	Gates   []gateView       `json:"gates,omitempty"`
	// SetBy lists the field managers of an entry that is not managed.
	SetBy []string `json:"setBy,omitempty"`
}

type stakeView struct {
	Source   string        `json:"source"`
	Claim    string        `json:"claim,omitempty"`
	Value    string        `json:"value"`
	Standing string        `json:"standing"`
	Reason   string        `json:"reason,omitempty"`
	Since    time.Time     `json:"since,omitzero"`
	Until    time.Time     `json:"until,omitzero"`
	Event    *api.EventRef `json:"event,omitempty"`
}

type gateView struct {
	Source string `json:"source"`
	// Waiting is the check that fails, or empty.
	Waiting string `json:"waiting,omitempty"`
}

// The standings that only an explanation has, as it shows the Node before the plan is written.
const (
	standingPending = "pending"
	standingLeaving = "leaving"
)

func explainCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use: "explain NODE", GroupID: askGroup, Args: arguments(1, 1), ValidArgsFunction: s.completeNode(),
		Short: "Say why a Node has each taint, cordon and label",
		Long: `Say who wants each taint, cordon and label of a Node, since when, from which event and
until when, and what is held, in conflict or waiting. It needs only the API server.`,
		Example: `  labelsync explain worker-1
  labelsync explain worker-1 -o json | jq '.entries[] | select(.kind == "taint")'`,
		RunE: s.run(func(ctx context.Context, args []string) error {
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			answer, err := s.explain(ctx, args[0])
			if err != nil {
				return err
			}
			return s.show(answer, func() { s.printExplanation(answer) })
		}),
	}
}

func (s *session) explain(ctx context.Context, argument string) (explanation, error) {
	name, err := nodeArgument(argument)
	if err != nil {
		return explanation{}, err
	}
	v, err := s.openSurvey(ctx, rule.Overlay{})
	if err != nil {
		return explanation{}, err
	}
	outlooks, err := v.look(ctx, []string{name})
	if err != nil {
		return explanation{}, err
	}
	if len(outlooks) == 0 {
		_, err := v.server.node(ctx, name)
		return explanation{}, cmp.Or(err, fmt.Errorf("the Node %s has only just joined: try again", name))
	}
	o := outlooks[0]
	answer := explanation{
		Node: name, Instance: v.site.instance, Entries: explainEntries(o), Overrides: overrideViews(o.result.Record.Overrides),
		Notes: []noteView{}, Caveats: append(v.caveats, v.site.blockers(s.cluster)...),
	}
	for _, report := range v.site.writeReports(s.cluster) {
		if slices.Contains(report.Nodes, name) {
			answer.Notes = append(answer.Notes, viewNote(report.Note))
			showRefusal(answer.Entries, report.Note)
		}
	}
	for _, note := range o.result.Notes {
		answer.Notes = append(answer.Notes, viewNote(note))
	}
	for _, other := range plan.Instances(o.in.Node) {
		if other != v.site.instance {
			answer.Caveats = append(answer.Caveats, fmt.Sprintf("the installation %s manages this Node too, and its entries are shown as not managed; see --instance %[1]s", other))
		}
	}
	return answer, nil
}

// showRefusal says beside a change that is due why it does not land.
func showRefusal(entries []explainedEntry, note plan.Note) {
	for _, e := range entries {
		if note.Reason != plan.ReasonRefused || e.keyView != viewKey(note.Key) {
			continue
		}
		for i, stake := range e.Sources {
			if stake.Standing == standingPending || stake.Standing == standingLeaving {
				e.Sources[i].Reason = "the API server refuses the change: " + note.Message
			}
		}
	}
}

func explainEntries(o outlook) []explainedEntry {
	entries := map[plan.Key]*explainedEntry{}
	entry := func(key plan.Key) *explainedEntry {
		if entries[key] == nil {
			entries[key] = &explainedEntry{keyView: viewKey(key), Sources: []stakeView{}}
			entries[key].Value, entries[key].Present = plan.Lookup(o.in.Node, key)
		}
		return entries[key]
	}
	for _, present := range plan.Entries(o.in.Node) {
		entry(present.Key)
	}
	delete(entries, plan.SealKey(o.in.Instance))
	for _, change := range o.result.Changes {
		entry(change.Key).Pending = &publicChanges([]plan.Change{change})[0]
	}
	for _, decision := range o.result.Decisions {
		e := entry(decision.Key)
		for _, stake := range decision.Stakes {
			e.Sources = append(e.Sources, viewStake(o, decision.Key, stake, e.Pending != nil))
		}
	}
	owners := o.in.Prior.Owners()
	var sorted []explainedEntry
	for _, key := range slices.SortedFunc(maps.Keys(entries), func(a, b plan.Key) int {
		return cmp.Or(cmp.Compare(weight(string(a.Kind), string(a.Effect)), weight(string(b.Kind), string(b.Effect))), a.Compare(b))
	}) {
		e := entries[key]
		_, e.Owned = owners[key]
		e.Gates = gatesOf(o, key)
		if e.Pending != nil && len(e.Sources) == 0 && len(e.Gates) == 0 {
			e.Sources = append(e.Sources, lastStake(o, key, *e))
		}
		if e.Managed = len(e.Sources)+len(e.Gates) > 0; !e.Managed && key.Kind != plan.Taint {
			e.SetBy = fields.Rivals(o.in.Node, o.in.Instance, key)
		}
		sorted = append(sorted, *e)
	}
	return append([]explainedEntry{}, sorted...)
}

func viewStake(o outlook, key plan.Key, stake plan.Stake, pending bool) stakeView {
	view := stakeView{
		Source: stake.Source.String(), Claim: stake.Source.Claim, Value: stake.Value,
		Standing: string(stake.Standing), Reason: stake.Reason, Until: stake.Until,
	}
	if pending && stake.Standing == plan.StandingApplied {
		view.Standing = standingPending
	}
	// A want that is not on record yet has the plan's own time, which says nothing.
	if recorded, found := recordedEntry(o, stake.Source, key); found && recorded.Value == stake.Value {
		view.Since = recorded.Since
	}
	if stake.Cause.ID != "" {
		view.Event = &api.EventRef{Source: stake.Cause.Source, ID: stake.Cause.ID}
	}
	return view
}

func recordedEntry(o outlook, id plan.SourceID, key plan.Key) (plan.RecordedEntry, bool) {
	recorded, _ := o.in.Prior.Source(id)
	return recorded.Entry(key)
}

// lastStake names the source behind a change that leaves no stake: a removal, or a taint that is added once.
func lastStake(o outlook, key plan.Key, e explainedEntry) stakeView {
	change := o.result.Changes[slices.IndexFunc(o.result.Changes, func(c plan.Change) bool { return c.Key == key })]
	view := stakeView{Source: e.Pending.Source, Claim: e.Pending.Claim, Value: change.Value, Standing: standingPending, Event: e.Pending.Event}
	if change.Action.Removes() {
		recorded, _ := recordedEntry(o, change.Source, key)
		view.Standing, view.Reason, view.Value, view.Since = standingLeaving, "no source wants it any more", recorded.Value, recorded.Since
	}
	return view
}

func gatesOf(o outlook, key plan.Key) []gateView {
	if _, present := plan.Lookup(o.in.Node, key); !present {
		return nil
	}
	var gates []gateView
	for _, gate := range o.in.Gates {
		if gate.DryRun || !gate.Taint.Covers(key) {
			continue
		}
		view := gateView{Source: gate.Source.String()}
		for _, note := range o.result.Notes {
			if note.Reason == plan.ReasonGateWaiting && note.Source == gate.Source && note.Key == key {
				view.Waiting = note.Message
			}
		}
		gates = append(gates, view)
	}
	slices.SortFunc(gates, func(a, b gateView) int { return cmp.Compare(a.Source, b.Source) })
	return gates
}
