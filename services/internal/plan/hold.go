package plan

import (
	"slices"
)

// Enforces reports whether the source would set that want of its own, were it not held.
func (s *Source) Enforces(want Want) bool {
	return s.State == Active && !s.DryRun && want.Mode == Enforce && ValidateEntry(s.ID.Kind, want.Entry) == nil
}

// Hold turns the wants that it picks into Held ones. It copies them, since providers may share wants between Nodes.
func (s *Source) Hold(reason string, picks func(Want) bool) {
	wants := slices.Clone(s.Wants)
	for i, want := range wants {
		if picks(want) {
			wants[i].Mode, wants[i].Reason = Held, reason
		}
	}
	s.Wants = wants
}

// KeepsOff reports whether the override is for that entry. One of the cordon stops a drain too.
func (o Override) KeepsOff(key Key) bool {
	return o.Key.Covers(key) || key == DrainKey() && o.Key == CordonKey()
}
