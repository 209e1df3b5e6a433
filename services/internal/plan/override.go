package plan

import (
	"slices"
	"time"
)

func overridesInForce(in Input) []Override {
	overrides := slices.DeleteFunc(slices.Clone(in.Prior.Overrides), func(old Override) bool {
		ended := slices.ContainsFunc(in.EndOverrides, func(key Key) bool { return key.Covers(old.Key) })
		replaced := slices.ContainsFunc(in.StartOverrides, func(o Override) bool { return o.Key == old.Key })
		return ended || replaced
	})
	overrides = append(overrides, in.StartOverrides...)
	overrides = slices.DeleteFunc(overrides, func(o Override) bool { return !in.Now.Before(o.Until) })
	slices.SortFunc(overrides, func(a, b Override) int { return a.Key.Compare(b.Key) })
	return overrides
}

// gatherOverrides also brings in the entries that a new override takes off, though no source names them.
func (d *draft) gatherOverrides() {
	d.overrides = overridesInForce(d.in)
	d.overridden, d.starting = make(map[Key]Override, len(d.overrides)), map[Key]bool{}
	for _, override := range d.overrides {
		d.overridden[override.Key] = override
	}
	for _, override := range d.in.StartOverrides {
		d.starting[override.Key] = true
		if override.Key.Kind != Taint {
			d.entry(override.Key)
		}
	}
	for key := range d.taints {
		if d.overrideStarts(key) {
			d.entry(key)
		}
	}
}

func (d *draft) overrideOf(key Key) (Override, bool) {
	override, found := d.overridden[key.anyEffect()]
	if !found {
		override, found = d.overridden[key]
	}
	return override, found
}

func (d *draft) overrideStarts(key Key) bool { return d.starting[key] || d.starting[key.anyEffect()] }

// keepOff keeps the wants in the record, so that they take effect again when
// the override ends. An entry that someone else sets meanwhile is theirs.
func (e *entryDraft) keepOff(override Override, remove bool) {
	e.after = e.before
	if remove {
		e.after, e.action, e.by, e.cause = presence{}, Remove, SourceID{Kind: Operator, Name: override.By}, Cause{}
	}
	for _, s := range e.stakes {
		if s.contends() {
			s.next.Owned = false
			s.standing, s.reason = StandingOverridden, override.describe()
		}
	}
}

func (o Override) describe() string {
	text := "overridden until " + o.Until.UTC().Format(time.RFC3339)
	if o.By != "" {
		text += " by " + o.By
	}
	if o.Reason != "" {
		text += ": " + o.Reason
	}
	return text
}
