package plan

import (
	"fmt"
	"slices"
)

type presence struct {
	value   string
	present bool
}

// entryDraft is the working state of one entry.
type entryDraft struct {
	key           Key
	before, after presence
	// stakes are in order of precedence.
	stakes []*stake
	// action, by and cause describe the change, if after differs from before.
	action Action
	by     SourceID
	cause  Cause
}

func (d *draft) entry(key Key) *entryDraft {
	entry := d.entries[key]
	if entry == nil {
		entry = &entryDraft{key: key}
		if key.Kind == Taint {
			entry.before.value, entry.before.present = d.taints[key]
		} else {
			entry.before.value, entry.before.present = Lookup(d.in.Node, key)
		}
		entry.after = entry.before
		d.entries[key] = entry
	}
	return entry
}

// resolve decides the entry's value and owners, and reports the wants that are not met.
func (d *draft) resolve(e *entryDraft) {
	owned := e.settleStakes(d)
	if override, overridden := d.overrideOf(e.key); overridden {
		e.keepOff(override, owned || d.overrideStarts(e.key))
	} else {
		e.choose(owned)
		// An entry that passes to a source with no room yet is still wanted, so its removal waits.
		if e.changes() && !e.after.present && e.overflows() {
			d.backoff[e.key] = true
		}
	}
	if reason, refused := d.in.Refused[e.key]; refused && e.changes() {
		d.refuse(e, reason)
	}
	for _, s := range e.stakes {
		d.report(e.key, s)
	}
}

// settleStakes works out what each source stands for, and whether labelsync still owns the entry.
func (e *entryDraft) settleStakes(d *draft) (owned bool) {
	owned = slices.ContainsFunc(e.stakes, (*stake).wasOwner)
	adopted := slices.ContainsFunc(e.stakes, (*stake).adopts)
	for _, s := range e.stakes {
		switch {
		case s.party.State == Dormant && adopted:
		case s.keepsPrior():
			s.keepPrior()
			s.standing, s.reason = s.passiveStanding()
		case s.is(Enforce):
			s.takeWant(d.in.Now)
		case s.is(Leave) && s.wasOwner():
			owned = false
		case s.is(Once):
			owned = false
			if !e.after.present {
				e.set(presence{s.want.Value, true}, Add, s)
			}
		}
	}
	return owned
}

func (s *stake) adopts() bool { return s.is(Enforce) && s.party.Adopt }

func (s *stake) passiveStanding() (Standing, string) {
	switch {
	case s.want == nil:
		return StandingFrozen, s.party.Reason
	case s.is(Invalid), s.is(overflowing):
		return StandingInvalid, s.want.Reason
	case s.is(Held):
		return StandingHeld, s.want.Reason
	default:
		return StandingFrozen, s.want.Reason
	}
}

func (e *entryDraft) choose(owned bool) {
	first := slices.IndexFunc(e.stakes, (*stake).contends)
	if first < 0 {
		if owned {
			e.set(presence{}, Remove, e.stakes[slices.IndexFunc(e.stakes, (*stake).wasOwner)])
		}
		return
	}
	winner := e.stakes[first]
	value := winner.next.Value
	// A frozen winner enforces nothing, but another source may want the same value.
	enforcer := slices.IndexFunc(e.stakes, func(s *stake) bool { return s.is(Enforce) && s.want.Value == value })
	adopted := slices.ContainsFunc(e.stakes, func(s *stake) bool { return s.adopts() && s.want.Value == value })
	if enforcer >= 0 && (owned || adopted || !e.after.present) {
		owned = true
		s := e.stakes[enforcer]
		e.set(presence{value, true}, e.actionFor(s), s)
	}
	// A frozen loser does not inherit the value of a winner that has gone. It does keep a taint in place.
	inherits := func(s *stake) bool { return s.contends() && (s.wasOwner() || s.next.Value == e.after.value) }
	if enforcer < 0 && owned && e.key.Kind != Taint && !slices.ContainsFunc(e.stakes, inherits) {
		owned = false
		e.set(presence{}, Remove, e.stakes[slices.IndexFunc(e.stakes, (*stake).wasOwner)])
	}
	for _, s := range e.stakes {
		if s.contends() {
			s.next.Owned = owned && s.next.Value == value
		}
		if s.is(Enforce) {
			s.standing, s.reason = e.standingOf(s, winner, owned)
		}
	}
}

func (e *entryDraft) actionFor(s *stake) Action {
	switch {
	case s.wasOwner() && s.prior.Value == s.want.Value:
		return Restore
	case e.before.present:
		return Update
	default:
		return Add
	}
}

func (e *entryDraft) standingOf(s, winner *stake, owned bool) (Standing, string) {
	met := e.after == presence{s.want.Value, true}
	switch {
	case !owned && met:
		return StandingFound, "it was there first, and stays when this source goes"
	case s.want.Value != winner.next.Value:
		return StandingConflict, fmt.Sprintf("wants %.100q, but %s comes first with %.100q", s.want.Value, winner.party.ID.Describe(), winner.next.Value)
	case !met:
		return StandingConflict, fmt.Sprintf("wants %.100q, but %.100q was there first; set adopt to take it over", s.want.Value, e.after.value)
	default:
		return StandingApplied, ""
	}
}

func (d *draft) refuse(e *entryDraft, reason string) {
	d.note(ReasonRefused, e.by, e.key, reason)
	if e.key.Kind == Label && e.after.present {
		d.holdGates(e.by, e.key.String()+" was refused")
	}
	e.putOff(StandingRefused, reason)
	// What is not on the Node is not ours, should someone else set it meanwhile.
	for _, s := range e.stakes {
		if !e.before.present && s.is(Enforce) && s.next != nil {
			s.next.Owned = false
		}
	}
}

// putOff leaves the entry and its ownership as they were, so that the change is tried again.
func (e *entryDraft) putOff(standing Standing, reason string) {
	e.after = e.before
	for _, s := range e.stakes {
		s.keepPrior()
		if s.keepsPrior() {
			continue
		}
		s.standing, s.reason = standing, reason
		switch {
		case s.is(Once):
			s.next = &RecordedEntry{Entry: s.want.Entry, Owed: true}
		case s.is(Leave):
			s.next = nil
		case s.next != nil:
			s.next.Leaving = s.want == nil
		}
	}
}

func (d *draft) report(key Key, s *stake) {
	if s.is(overflowing) {
		// A sender could otherwise keep new Nodes out of service by asking for too much.
		if !s.party.ID.Kind.Traits().external && key.Kind != Annotation {
			d.holdGates(s.party.ID, "the record has no room for all that it wants")
		}
		return
	}
	switch s.standing { //nolint:exhaustive // the others are not faults, or are reported for the entry as a whole
	case StandingConflict:
		d.note(ReasonConflict, s.party.ID, key, s.reason)
	case StandingHeld:
		d.notes = append(d.notes, Note{Reason: ReasonHeld, Source: s.party.ID, Key: key, Message: s.reason, Shared: true})
	case StandingInvalid:
		d.note(ReasonInvalid, s.party.ID, key, s.reason)
		if key.Kind == Label {
			d.holdGates(s.party.ID, key.String()+" is invalid")
		}
	}
}

func (e *entryDraft) set(after presence, action Action, s *stake) {
	e.after, e.action, e.by, e.cause = after, action, s.party.ID, s.party.Cause
}

func (e *entryDraft) overflows() bool {
	return slices.ContainsFunc(e.stakes, func(s *stake) bool { return s.is(overflowing) })
}

func (e *entryDraft) changes() bool { return e.after != e.before }

func (e *entryDraft) change() (Change, bool) {
	change := Change{Entry: Entry{e.key, e.after.value}, Action: e.action, Source: e.by, Cause: e.cause}
	if e.before.present {
		change.Previous = new(e.before.value)
	}
	return change, e.changes()
}

func (e *entryDraft) decision() Decision {
	decision := Decision{Entry: Entry{e.key, e.after.value}, Present: e.after.present}
	for _, s := range e.stakes {
		if s.standing == "" {
			continue
		}
		view := Candidate{Source: s.party.ID, Standing: s.standing, Reason: s.reason, Until: s.party.Until, Cause: s.party.Cause}
		if s.next != nil {
			view.Value, view.Since = s.next.Value, s.next.Since
			decision.Owned = decision.Owned || s.next.Owned
		}
		if s.want != nil && !s.is(Unknown) {
			view.Value = s.want.Value
		}
		decision.Stakes = append(decision.Stakes, view)
	}
	return decision
}

func (e *entryDraft) record() {
	for _, s := range e.stakes {
		if s.next != nil {
			s.party.entries = append(s.party.entries, *s.next)
		}
	}
}
