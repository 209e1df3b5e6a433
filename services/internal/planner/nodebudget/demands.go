package nodebudget

import (
	"slices"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner/budget"
	"github.com/labelsync/labelsync/services/internal/planner/nodebudget/spec"
	"github.com/labelsync/labelsync/services/internal/state"
)

// wanted is a demand, with what must wait if it is held.
type wanted struct {
	demand
	source   plan.SourceID
	keys     []plan.Key
	accounts []*account
	// follows marks a change that waits with a disruptive one. It is only counted.
	follows bool
}

// coverage is the NodeBudgets that select one Node. It can be read without the Ledger's lock.
type coverage []covering

type covering struct {
	account *account
	budget  *spec.Budget
}

func (c coverage) of(id plan.SourceID, changes spec.Changes) (accounts []*account) {
	for _, one := range c {
		if one.budget.Covers(id, changes) {
			accounts = append(accounts, one.account)
		}
	}
	return accounts
}

func (c coverage) has(changes spec.Changes) bool {
	return slices.ContainsFunc(c, func(one covering) bool { return one.budget.Changes.Has(changes) })
}

// disruptiveDemands go by the wants, not by the changes. An entry that another has put on
// the Node needs room too, since it would stay for this source when the other lets go.
func disruptiveDemands(in plan.Input, covered coverage, joining bool) (all []wanted) {
	for _, s := range in.Sources {
		keys := newDisruptiveKeys(in, s)
		drains := slices.Contains(keys, plan.DrainKey())
		// A drain and its cordon go together, and must wait even on a joining Node.
		var waiting, exempt wanted
		for _, key := range keys {
			w, paired := &waiting, drains && (key == plan.DrainKey() || key == plan.CordonKey())
			if joining && !paired {
				w = &exempt
			}
			if !paired && len(covered.of(s.ID, spec.Adding(key))) == 0 {
				continue
			}
			class, _ := budget.ClassOf(s, key)
			w.keys, w.changes = append(w.keys, key), w.changes|spec.Adding(key)
			w.evicts, w.fences = w.evicts || class == state.Evict, w.fences || class == state.Fence
		}
		exempt.joining = true
		for _, w := range []wanted{waiting, exempt} {
			if w.owner, w.source, w.accounts = s.ID.Owner(), s.ID, covered.of(s.ID, w.changes); len(w.accounts) > 0 {
				all = append(all, w)
			}
		}
	}
	return all
}

// newDisruptiveKeys leaves out the repair of drift, and what an override keeps off anyway.
func newDisruptiveKeys(in plan.Input, s plan.Source) (keys []plan.Key) {
	for _, want := range s.Wants {
		if spec.Adding(want.Key) == 0 || !s.Enforces(want) {
			continue
		}
		recorded, _ := in.Prior.Source(s.ID)
		entry, found := recorded.Entry(want.Key)
		override := slices.IndexFunc(in.Prior.Overrides, func(o plan.Override) bool { return o.KeepsOff(want.Key) })
		switch {
		case slices.ContainsFunc(in.Prior.Overrides, func(o plan.Override) bool { return o.KeepsOff(want.Key) && in.Now.Before(o.Until) }):
		case override >= 0, !found, !(recordedEntry{key: want.Key, owned: entry.Owned}).inPlace(in.Node):
			keys = append(keys, want.Key)
		}
	}
	return keys
}

// destructiveDemands go by the changes, since only the plan can tell a removal from a hand-over.
func destructiveDemands(in plan.Input, changes []plan.Change, covered coverage, joining bool) (all []wanted) {
	for _, change := range changes {
		kind := spec.Destroying(change)
		if kind == 0 {
			continue
		}
		for _, id := range responsibleFor(in, change) {
			if accounts := covered.of(id, kind); len(accounts) > 0 {
				all = append(all, wanted{demand: demand{owner: id.Owner(), changes: kind, joining: joining}, source: id, keys: []plan.Key{change.Key}, accounts: accounts})
				break
			}
		}
	}
	return all
}

// responsibleFor lists, for a removal, every source that owned the entry and lets go of it.
func responsibleFor(in plan.Input, change plan.Change) []plan.SourceID {
	ids := []plan.SourceID{change.Source}
	for _, recorded := range in.Prior.Sources {
		if entry, _ := recorded.Entry(change.Key); change.Action == plan.Remove && entry.Owned {
			ids = append(ids, recorded.SourceID)
		}
	}
	return ids
}

// answer is what a held want is told.
type answer struct {
	reason  string
	routine bool
}

// holdWants turns into Held what answerFor has an answer for. It names the recorded entries that
// a source has let go of, so that they stay. It copies what it changes, since providers share wants between Nodes.
func holdWants(sources []plan.Source, record plan.Record, answerFor func(plan.SourceID, plan.Key) (answer, bool)) {
	for i, s := range sources {
		if s.State != plan.Active || s.DryRun {
			continue
		}
		wants, changed := slices.Clone(s.Wants), false
		for j, want := range wants {
			if a, held := answerFor(s.ID, want.Key); held && want.Mode == plan.Enforce {
				wants[j], changed = plan.Want{Entry: want.Entry, Mode: plan.Held, Reason: a.reason, Queued: a.routine}, true
			}
		}
		recorded, _ := record.Source(s.ID)
		for _, entry := range recorded.Entries {
			a, held := answerFor(s.ID, entry.Key)
			if held && entry.Owned && !slices.ContainsFunc(s.Wants, func(want plan.Want) bool { return want.Key == entry.Key }) {
				wants, changed = append(wants, plan.Want{Entry: entry.Entry, Mode: plan.Held, Reason: a.reason, Queued: a.routine}), true
			}
		}
		if !changed {
			continue
		}
		// A source that is gone keeps its rank, or the record would be written for that alone.
		if sources[i].Wants = wants; len(s.Wants) == 0 {
			sources[i].Priority, sources[i].Adopt = recorded.Priority, recorded.Adopt
		}
	}
}
