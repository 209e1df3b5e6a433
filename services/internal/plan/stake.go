package plan

import (
	"encoding/json"
	"slices"
	"time"
)

// party joins a source with what the record says about it.
type party struct {
	Source
	prior       RecordedSource
	wasRecorded bool
	// wants are the checked Wants.
	wants map[Key]Want
	// noRoom says why something that the source asks for is not in the record.
	noRoom string
	// entries collects what goes into the next record.
	entries []RecordedEntry
}

// stake is one party's interest in one entry.
type stake struct {
	party *party
	// want is nil if the source does not name the entry now, prior if it did not before.
	want  *Want
	prior *RecordedEntry
	// next is what the record will say, or nil.
	next     *RecordedEntry
	standing Standing
	reason   string
}

func (s *stake) is(mode Mode) bool { return s.want != nil && s.want.Mode == mode }

// keepsPrior reports whether the record speaks for the source, which cannot speak for itself.
func (s *stake) keepsPrior() bool {
	return s.party.State != Active || s.is(Unknown) || s.is(Invalid) || s.is(Held) || s.is(overflowing)
}

// contends reports whether the stake has a say in the entry's value.
func (s *stake) contends() bool { return s.next != nil && !s.next.Owed }

func (s *stake) wasOwner() bool { return s.prior != nil && s.prior.Owned }

func (s *stake) keepPrior() {
	s.next = nil
	if s.prior != nil {
		kept := *s.prior
		s.next = &kept
	}
}

func (s *stake) takeWant(now time.Time) {
	s.next = &RecordedEntry{Entry: s.want.Entry, Since: now.UTC().Truncate(time.Second)}
	if s.prior != nil && s.prior.Value == s.want.Value {
		s.next.Since = s.prior.Since
	}
}

// gatherStakes files the parties' wants by entry, and uses them up.
func (d *draft) gatherStakes() {
	for _, party := range d.parties {
		// However many of a source's entries or a sender's claims overflow, that is one cause.
		if party.noRoom != "" {
			d.note(ReasonInvalid, party.ID.Owner(), Key{}, party.noRoom)
		}
		wants := party.wants
		for i := range party.prior.Entries {
			prior := &party.prior.Entries[i]
			s := d.addStake(party, prior.Key)
			s.prior = prior
			if want, named := wants[prior.Key]; named {
				s.want = &want
				delete(wants, prior.Key)
			}
		}
		for key, want := range wants {
			d.addStake(party, key).want = &want
		}
	}
}

func (d *draft) addStake(party *party, key Key) *stake {
	s := &stake{party: party}
	entry := d.entry(key)
	entry.stakes = append(entry.stakes, s)
	return s
}

// partiesOf returns the sources in order of precedence.
func partiesOf(in Input) []*party {
	parties := make([]*party, 0, len(in.Sources))
	byID := make(map[SourceID]*party, len(in.Sources))
	for _, source := range in.Sources {
		p := &party{Source: source}
		switch {
		case p.DryRun:
			p.Freeze("dry run")
		case len(p.Memo) > 0 && !json.Valid(p.Memo):
			p.Freeze("its memo is not JSON")
		}
		parties, byID[source.ID.identity()] = append(parties, p), p
	}
	for _, prior := range in.Prior.Sources {
		p := byID[prior.identity()]
		if p == nil {
			p = &party{Source: Source{ID: prior.SourceID, Reason: "the source is unknown"}}
			parties = append(parties, p)
		}
		p.prior, p.wasRecorded = prior, true
	}
	for _, p := range parties {
		if p.State != Active {
			p.Wants, p.Priority, p.Adopt = nil, p.prior.Priority, p.prior.Adopt
		}
		if p.ID.Name == "" && p.wasRecorded {
			p.ID = p.prior.SourceID
		}
		p.wants = validatedWants(&p.Source)
	}
	slices.SortFunc(parties, func(a, b *party) int { return outranks(&a.Source, &b.Source) })
	return parties
}

// recorded returns the party's part of the next record, if it has one.
func (p *party) recorded() (RecordedSource, bool) {
	if p.State != Active {
		source := p.prior
		source.Entries = p.entries
		return source, p.wasRecorded
	}
	source := RecordedSource{SourceID: p.ID, Priority: p.Priority, Adopt: p.Adopt, Entries: p.entries, Memo: p.Memo}
	return source, len(p.entries) > 0 || p.Remember
}
