package plan

import (
	"slices"
	"strings"
)

const maxHoldsNamed = 8

// liftGates runs after every entry is resolved, so it sees the labels and
// taints that the same write sets.
func (d *draft) liftGates() {
	d.gatherGates()
	if len(d.gates) == 0 {
		return
	}
	for key := range d.taints {
		d.entry(key)
	}
	holds := describeHolds(d.gateHolds)
	for key, entry := range d.entries {
		if !entry.after.present {
			continue
		}
		if gates := d.gatesOf(key); len(gates) > 0 {
			d.lift(entry, gates, holds)
			entry.keepRetaint()
		}
	}
}

// keepRetaint keeps a taint that a gate put back in the record until it is
// lifted, so that it goes on counting against that gate's budget.
func (e *entryDraft) keepRetaint() {
	for _, s := range e.stakes {
		if e.after.present && s.is(Leave) && s.wasOwner() && s.party.ID.Kind.Traits().keepsUntilLifted {
			s.keepPrior()
			s.next.Leaving = true
		}
	}
}

func (d *draft) gatherGates() {
	d.gates = map[Key][]Gate{}
	for _, gate := range d.in.Gates {
		if err := ValidateKey(gate.Source.Kind, gate.Taint); err != nil {
			d.note(ReasonInvalid, gate.Source, gate.Taint, err.Error())
		} else if !gate.DryRun && gate.Taint.Kind == Taint {
			d.gates[gate.Taint] = append(d.gates[gate.Taint], gate)
		}
	}
}

// gatesOf returns the gates that name the entry, in order of name.
func (d *draft) gatesOf(key Key) []Gate {
	gates := slices.Concat(d.gates[key], d.gates[key.anyEffect()])
	slices.SortFunc(gates, func(a, b Gate) int { return a.Source.compare(b.Source) })
	return gates
}

func (d *draft) lift(entry *entryDraft, gates []Gate, holds string) {
	shut := false
	for _, gate := range gates {
		if !gate.Open {
			shut = true
			d.note(ReasonGateWaiting, gate.Source, entry.key, gate.Waiting)
		}
	}
	enforcer := slices.IndexFunc(entry.stakes, func(s *stake) bool { return s.contends() || s.is(Held) })
	refusal, refused := d.in.Refused[entry.key]
	by := gates[0].Source
	switch {
	case shut:
	case enforcer >= 0:
		d.note(ReasonGateWaiting, by, entry.key, entry.stakes[enforcer].party.ID.Describe()+" wants this taint")
	case len(d.gateHolds) > 0:
		d.note(ReasonGateWaiting, by, entry.key, holds)
	case refused:
		d.note(ReasonRefused, by, entry.key, refusal)
	case d.backoff[entry.key]:
	default:
		entry.after, entry.action, entry.by, entry.cause = presence{}, Lift, by, Cause{}
	}
}

func (d *draft) holdGates(source SourceID, reason string) {
	d.gateHolds = append(d.gateHolds, GateHold{source, reason})
}

func describeHolds(holds []GateHold) string {
	lines := make([]string, len(holds))
	for i, hold := range holds {
		lines[i] = hold.String()
	}
	slices.Sort(lines)
	if lines = slices.Compact(lines); len(lines) > maxHoldsNamed {
		lines = append(lines[:maxHoldsNamed], "and more")
	}
	return strings.Join(lines, "; ")
}
