package plan

import (
	"fmt"
	"slices"
)

// dryRunNotes says what the dry-run sources and gates would change beyond actual.
func dryRunNotes(in Input, actual Plan) []Note {
	if !slices.ContainsFunc(in.Sources, func(s Source) bool { return s.DryRun }) &&
		!slices.ContainsFunc(in.Gates, func(g Gate) bool { return g.DryRun }) {
		return nil
	}
	in.Sources, in.Gates = slices.Clone(in.Sources), slices.Clone(in.Gates)
	for i := range in.Sources {
		in.Sources[i].DryRun = false
	}
	for i := range in.Gates {
		in.Gates[i].DryRun = false
	}
	var notes []Note
	made := make(map[Entry]Action, len(actual.Changes))
	for _, change := range actual.Changes {
		made[change.Entry] = change.Action
	}
	assumed, _ := computeFitting(in)
	for _, change := range assumed.Changes {
		if made[change.Entry] != change.Action {
			notes = append(notes, change.DryRunNote())
		}
	}
	return notes
}

// DryRunNote reports the change as one that is not made.
func (c Change) DryRunNote() Note {
	message := "would " + string(c.Action) + " it"
	if c.Value != "" {
		message += fmt.Sprintf(" with the value %.100q", c.Value)
	}
	return Note{Reason: ReasonDryRun, Source: c.Source, Key: c.Key, Message: message}
}
