package plan

import (
	"fmt"
	"maps"
	"slices"
)

// Compute decides what must change on the Node.
func Compute(in Input) Plan {
	if in.Prior.Trust == Newer {
		return Plan{Notes: []Note{{
			Reason:  ReasonRecordNewer,
			Message: fmt.Sprintf("a newer labelsync wrote this Node's record, and this one reads up to version %d: the Node is left alone until labelsync is upgraded", RecordVersion),
		}}}
	}
	if _, paused := in.Node.Labels[PausedLabel]; paused {
		return computePaused(in)
	}
	result, _ := computeFitting(in)
	result.Notes = LimitNotes(append(result.Notes, dryRunNotes(in, result)...))
	return result
}

// computePaused lets only an operator's override through.
func computePaused(in Input) Plan {
	const reason = "the Node has the label " + PausedLabel
	in.Sources = slices.Clone(in.Sources)
	for i := range in.Sources {
		in.Sources[i].Freeze(reason)
	}
	in.GateHolds = []GateHold{{Reason: reason}}
	result, _ := compute(in, partiesOf(in))
	if len(in.StartOverrides)+len(in.EndOverrides) == 0 {
		result.Changes, result.RecordChanges, result.Record = nil, false, in.Prior.Record
	}
	result.Notes = LimitNotes(append(result.Notes, Note{Reason: ReasonPaused, Message: "nothing changes while " + reason}))
	return result
}

// draft is a plan in the making.
type draft struct {
	in        Input
	parties   []*party
	entries   map[Key]*entryDraft
	overrides []Override
	notes     []Note
	gateHolds []GateHold

	// These index the input, so that no entry has to search it.
	taints     map[Key]string
	backoff    map[Key]bool
	overridden map[Key]Override
	starting   map[Key]bool
	gates      map[Key][]Gate
}

func compute(in Input, parties []*party) (Plan, *draft) {
	d := &draft{
		in: in, parties: parties, entries: map[Key]*entryDraft{}, gateHolds: slices.Clone(in.GateHolds),
		taints: taintsOf(in.Node), backoff: make(map[Key]bool, len(in.Backoff)),
	}
	for _, key := range in.Backoff {
		d.backoff[key] = true
	}
	d.gatherStakes()
	d.gatherOverrides()
	for _, entry := range d.entries {
		d.resolve(entry)
	}
	d.liftGates()
	d.backOff()
	return d.finish(), d
}

func (d *draft) finish() Plan {
	result := Plan{Record: Record{Version: 1, Overrides: d.overrides}}
	entries := slices.AppendSeq(make([]*entryDraft, 0, len(d.entries)), maps.Values(d.entries))
	slices.SortFunc(entries, func(a, b *entryDraft) int { return a.key.Compare(b.key) })
	for i, entry := range entries {
		if change, changed := entry.change(); changed {
			result.Changes = append(result.Changes, change)
		}
		if decision := entry.decision(); len(decision.Stakes) > 0 {
			result.Decisions = append(slices.Grow(result.Decisions, len(entries)-i), decision)
		}
		entry.record()
	}
	for _, party := range d.parties {
		if source, kept := party.recorded(); kept {
			result.Record.Sources = append(result.Record.Sources, source)
		}
	}
	slices.SortFunc(result.Record.Sources, func(a, b RecordedSource) int { return a.compare(b.SourceID) })
	result.Record.OnceDone = d.in.Prior.OnceDone && !result.Record.Initialized()
	for _, override := range d.overrides {
		d.note(ReasonOverridden, SourceID{}, override.Key, override.describe())
		result.Deadline = Earliest(result.Deadline, override.Until)
	}
	d.seal(&result)
	result.Notes = d.notes
	return result
}

func (d *draft) seal(result *Plan) {
	if !result.Record.empty() {
		result.RecordText = encode(result.Record)
		if version := versionFor(result.RecordText); version != result.Record.Version {
			result.Record.Version = version
			result.RecordText = encode(result.Record)
		}
		result.Seal = sealOf(result.Record)
	}
	recordKey := RecordKey(d.in.Instance)
	result.RecordChanges = !d.nodeHas(recordKey, result.RecordText) || !d.nodeHas(SealKey(d.in.Instance), result.Seal)

	switch d.in.Prior.Trust {
	case Restored:
		d.note(ReasonRecordRestored, SourceID{}, recordKey, "the record does not match its seal; the last copy that did is used")
	case Lost:
		d.note(ReasonRecordLost, SourceID{}, recordKey, "the record does not match its seal and no copy is left; nothing is removed, and a new record is started")
	case Intact, Newer:
	}
	if reason, refused := d.in.Refused[recordKey]; refused && result.RecordChanges {
		d.note(ReasonRefused, SourceID{}, recordKey, reason)
	}
	if d.backoff[recordKey] && len(result.Changes) == 0 {
		result.RecordChanges = false
	}
}

// nodeHas takes an empty value to mean that the key should be missing.
func (d *draft) nodeHas(key Key, value string) bool {
	current, present := Lookup(d.in.Node, key)
	return current == value && present == (value != "")
}

// backOff puts off the changes to entries that are being fought over. Labels are
// exempt in a write that lifts a gate, which must not open without them.
func (d *draft) backOff() {
	lifting := false
	for _, entry := range d.entries {
		lifting = lifting || entry.action == Lift && entry.changes()
	}
	for key, entry := range d.entries {
		if entry.changes() && d.backoff[key] && (!lifting || key.Kind != Label) {
			reason := "another writer keeps undoing it"
			if !entry.after.present && entry.overflows() {
				reason = "it stays for another source, which has no room in the record yet"
			}
			entry.putOff(StandingConflict, reason)
		}
	}
}

func (d *draft) note(reason Reason, source SourceID, key Key, message string) {
	d.notes = append(d.notes, Note{Reason: reason, Source: source, Key: key, Message: message})
}
