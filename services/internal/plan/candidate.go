package plan

import (
	"encoding/json"
	"slices"
	"time"
)

// sourceState joins a source with what the record says about it.
type sourceState struct {
	Source
	prior       RecordedSource
	wasRecorded bool
	// wants are the validated Wants.
	wants map[Key]Want
	// noRoom says why something that the source asks for is not in the record.
	noRoom string
	// entries collects what goes into the next record.
	entries []RecordedEntry
}

// candidate is what one source wants, or wanted, of one entry.
type candidate struct {
	source *sourceState
	// want is nil if the source does not name the entry now, prior if it did not before.
	want  *Want
	prior *RecordedEntry
	// next is what the record will say, or nil.
	next     *RecordedEntry
	standing Standing
	reason   string
}

func (c *candidate) is(mode Mode) bool { return c.want != nil && c.want.Mode == mode }

// keepsPrior reports whether the record speaks for the source, which cannot speak for itself.
func (c *candidate) keepsPrior() bool {
	return c.source.State != Active || c.is(Unknown) || c.is(Invalid) || c.is(Held) || c.is(overflowing)
}

// contends reports whether the candidate has a say in the entry's value.
func (c *candidate) contends() bool { return c.next != nil && !c.next.Owed }

func (c *candidate) wasOwner() bool { return c.prior != nil && c.prior.Owned }

func (c *candidate) keepPrior() {
	c.next = nil
	if c.prior != nil {
		kept := *c.prior
		c.next = &kept
	}
}

func (c *candidate) takeWant(now time.Time) {
	c.next = &RecordedEntry{Entry: c.want.Entry, Since: now.UTC().Truncate(time.Second)}
	if c.prior != nil && c.prior.Value == c.want.Value {
		c.next.Since = c.prior.Since
	}
}

// collectCandidates indexes the sources' wants by entry, and uses them up.
func (b *builder) collectCandidates() {
	for _, source := range b.sources {
		// However many of a source's entries or a sender's claims overflow, that is one cause.
		if source.noRoom != "" {
			b.note(ReasonInvalid, source.ID.Owner(), Key{}, source.noRoom)
		}
		wants := source.wants
		for i := range source.prior.Entries {
			prior := &source.prior.Entries[i]
			c := b.addCandidate(source, prior.Key)
			c.prior = prior
			if want, named := wants[prior.Key]; named {
				c.want = &want
				delete(wants, prior.Key)
			}
		}
		for key, want := range wants {
			b.addCandidate(source, key).want = &want
		}
	}
}

func (b *builder) addCandidate(source *sourceState, key Key) *candidate {
	c := &candidate{source: source}
	entry := b.entry(key)
	entry.candidates = append(entry.candidates, c)
	return c
}

// sourceStatesOf returns the sources in order of precedence.
func sourceStatesOf(in Input) []*sourceState {
	sources := make([]*sourceState, 0, len(in.Sources))
	byID := make(map[SourceID]*sourceState, len(in.Sources))
	for _, source := range in.Sources {
		s := &sourceState{Source: source}
		switch {
		case s.DryRun:
			s.Freeze("dry run")
		case len(s.Memo) > 0 && !json.Valid(s.Memo):
			s.Freeze("its memo is not JSON")
		}
		sources, byID[source.ID.identity()] = append(sources, s), s
	}
	for _, prior := range in.Prior.Sources {
		s := byID[prior.identity()]
		if s == nil {
			s = &sourceState{Source: Source{ID: prior.SourceID, Reason: "the source is unknown"}}
			sources = append(sources, s)
		}
		s.prior, s.wasRecorded = prior, true
	}
	for _, s := range sources {
		if s.State != Active {
			s.Wants, s.Priority, s.Adopt = nil, s.prior.Priority, s.prior.Adopt
		}
		if s.ID.Name == "" && s.wasRecorded {
			s.ID = s.prior.SourceID
		}
		s.wants = validatedWants(&s.Source)
		s.pairDrain()
	}
	slices.SortFunc(sources, func(a, b *sourceState) int { return outranks(&a.Source, &b.Source) })
	return sources
}

// recorded returns the source's part of the next record, if it has one.
func (s *sourceState) recorded() (RecordedSource, bool) {
	if s.State != Active {
		source := s.prior
		source.Entries = s.entries
		return source, s.wasRecorded
	}
	source := RecordedSource{SourceID: s.ID, Priority: s.Priority, Adopt: s.Adopt, Entries: s.entries, Memo: s.Memo}
	return source, len(s.entries) > 0 || s.Remember
}
