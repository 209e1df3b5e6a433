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

// collectOverrides also brings in the entries that a new override takes off, though no source names them.
func (b *builder) collectOverrides() {
	b.overrides = overridesInForce(b.in)
	b.overridden, b.starting = make(map[Key]Override, len(b.overrides)), map[Key]bool{}
	for _, override := range b.overrides {
		b.overridden[override.Key] = override
	}
	for _, override := range b.in.StartOverrides {
		b.starting[override.Key] = true
		if override.Key.Kind != Taint {
			b.entry(override.Key)
		}
	}
	for key := range b.taints {
		if b.overrideStarts(key) {
			b.entry(key)
		}
	}
}

func (b *builder) overrideOf(key Key) (Override, bool) {
	override, found := b.overridden[key.anyEffect()]
	if !found {
		override, found = b.overridden[key]
	}
	return override, found
}

func (b *builder) overrideStarts(key Key) bool { return b.starting[key] || b.starting[key.anyEffect()] }

// applyOverride keeps the wants in the record, so that they take effect again when
// the override ends. An entry that someone else sets meanwhile is theirs.
func (e *entryBuilder) applyOverride(override Override, remove bool) {
	e.after = e.before
	if remove {
		e.after, e.action, e.by, e.cause = presence{}, Remove, SourceID{Kind: Operator, Name: override.By}, Cause{}
	}
	for _, c := range e.candidates {
		if c.contends() {
			c.next.Owned = false
			c.standing, c.reason = StandingOverridden, override.describe()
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
