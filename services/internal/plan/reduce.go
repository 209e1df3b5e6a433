package plan

import (
	"maps"
	"slices"
)

// Reduce returns an input that leads to the same write as in, also if some of
// its entries are then refused. It has only what the record has room for, and no
// explanations, so its size does not depend on what the sources ask for.
// Its Version1 is set if a release that knows no later version plans it alike.
func Reduce(in Input) Input {
	reduced := Input{Instance: in.Instance, Now: in.Now, Node: in.Node, Prior: in.Prior}
	if _, paused := in.Node.Labels[PausedLabel]; !paused && in.Prior.Trust != Newer {
		_, d := computeFitting(in)
		d.reduceInto(&reduced)
	}
	reduced.Version1 = plansAsVersion1(reduced)
	return reduced
}

func (d *draft) reduceInto(in *Input) {
	wants := map[*party][]Want{}
	for _, key := range slices.SortedFunc(maps.Keys(d.entries), Key.Compare) {
		entry := d.entries[key]
		matters := entry.before.present
		for _, s := range entry.stakes {
			if want, kept := s.reduced(); kept {
				wants[s.party], matters = append(wants[s.party], want), true
			}
		}
		if !matters {
			continue
		}
		if gates := d.gatesOf(key); len(gates) > 0 {
			open := !slices.ContainsFunc(gates, func(g Gate) bool { return !g.Open }) &&
				!slices.ContainsFunc(entry.stakes, func(s *stake) bool { return s.is(Held) })
			in.Gates = append(in.Gates, Gate{Source: gates[0].Source, Taint: key, Open: open})
		}
		if d.backoff[key] {
			in.Backoff = append(in.Backoff, key)
		}
	}
	if recordKey := RecordKey(in.Instance); d.backoff[recordKey] {
		in.Backoff = append(in.Backoff, recordKey)
	}
	if len(d.gateHolds) > 0 {
		in.GateHolds = []GateHold{{Reason: "the gates are held"}}
	}
	for _, p := range d.parties {
		switch {
		case p.State != Active && p.wasRecorded:
			in.Sources = append(in.Sources, Source{ID: p.ID, State: p.State})
		case p.State == Active && (p.wasRecorded || p.Remember || len(wants[p]) > 0):
			in.Sources = append(in.Sources, Source{
				ID: p.ID, State: Active, Priority: p.Priority, Adopt: p.Adopt,
				Wants: wants[p], Memo: p.Memo, Remember: p.Remember, Cause: p.Cause,
			})
		}
	}
}

// reduced returns the stake's want, unless it can change neither the entry nor the record.
func (s *stake) reduced() (Want, bool) {
	switch {
	case s.is(Enforce), s.is(Once):
		return Want{Entry: s.want.Entry, Mode: s.want.Mode}, true
	case s.want == nil, s.prior == nil:
		return Want{}, false
	case s.is(Leave):
		return Want{Entry: Entry{Key: s.want.Key}, Mode: Leave}, true
	default:
		return Want{Entry: Entry{Key: s.want.Key}, Mode: Unknown}, true
	}
}

// plansAsVersion1 overlooks exempt wants, which the first release skips as invalid. The
// next plan does not ask for them again, and a joining Node should not wait for a newer worker.
func plansAsVersion1(in Input) bool {
	seal, _ := Lookup(in.Node, SealKey(in.Instance))
	if sealVersion(seal) > 1 || in.Prior.Version > 1 {
		return false
	}
	in.Version1 = true
	q := newQuota(in)
	return fit(q, partiesOf(in)) && q.used.record <= MaxRecordBytes
}
