package plan

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// smallRecordBytes is so far below every limit that a careful count is not worth its cost.
const smallRecordBytes = MaxRecordBytes / 4

// computeFitting refuses the wants that are past their source's share of the record.
func computeFitting(in Input) (Plan, *draft) {
	if in.Version1 || wantedBytes(in.Sources) < smallRecordBytes && annotationBytes(in.Node) <= nodeAnnotationBytes/2 {
		if result, d := compute(in, partiesOf(in)); len(result.RecordText) < smallRecordBytes {
			return result, d
		}
	}
	parties := partiesOf(in)
	fit(newQuota(in), parties)
	return compute(in, parties)
}

// wantedBytes is about the least that the sources would take in a record.
func wantedBytes(sources []Source) (bytes int) {
	for i := range sources {
		bytes += len(sources[i].Memo)
		for _, want := range sources[i].Wants {
			bytes += len(`{"key":"label:"},`) + len(want.Key.Name) + len(want.Value)
		}
	}
	return bytes
}

func annotationBytes(node *corev1.Node) (bytes int) {
	for name, value := range node.Annotations {
		bytes += len(name) + len(value)
	}
	return bytes
}

// growth is a want, or with no key a source's name and memo, that needs more room than it has now.
type growth struct {
	party *party
	key   Key
	size  size
}

// fit first charges for all that the record keeps anyway, then admits the rest
// while there is room, and reports whether everything got in. Each part is counted
// at its largest, so the answer is the same before and after the write.
func fit(q *quota, parties []*party) (all bool) {
	// Taints and cordons are few and matter most; annotations are the likely hogs.
	turn := map[Kind]int{Label: 1, Annotation: 2}
	var turns [3][]growth
	headerGrowth := map[*party]int{}
	for _, p := range parties {
		had := 0
		if p.wasRecorded {
			had = headerBytes(p.prior)
		}
		needs := had
		if p.State == Active {
			needs = headerBytes(RecordedSource{SourceID: p.ID, Memo: p.Memo})
		}
		kept, growths := entryGrowths(p)
		if !p.wasRecorded && !q.version1 {
			// A first sync is recorded with all its once-only entries or not at all, as there is no second.
			growths = slices.DeleteFunc(growths, func(g growth) bool {
				once := p.wants[g.key].Mode == Once
				if once {
					needs += g.size.total()
				}
				return once
			})
		}
		if needs > had {
			headerGrowth[p] = needs - had
			if p.Remember || p.wasRecorded || len(p.onceOnly()) > 0 && !q.version1 {
				turns[0] = append(turns[0], growth{party: p})
			}
		}
		q.charge(p.ID, kept.plus(size{record: min(had, needs)}))
		q.taintBytes[p.ID.Owner()] += recordedTaintBytes(p.prior, min(had, needs))
		for _, g := range growths {
			turns[turn[g.key.Kind]] = append(turns[turn[g.key.Kind]], g)
		}
	}

	return admit(q, slices.Concat(turns[:]...), headerGrowth, vacanciesOf(parties))
}

// admit charges a source's headerGrowth with the first of its growths that has room.
func admit(q *quota, growths []growth, headerGrowth map[*party]int, vacancies map[Key]vacancy) (all bool) {
	all = true
	for _, g := range growths {
		cost := g.size.plus(size{record: headerGrowth[g.party]})
		refusal := q.refusal(g.party.ID, g.key.Kind, cost)
		if v, vacant := vacancies[g.key]; refusal != "" && vacant && !q.version1 && v.handOver(q, g, cost) {
			refusal = ""
			delete(vacancies, g.key)
		}
		if refusal != "" {
			g.party.overflow(g.key, refusal)
			all = false
			continue
		}
		q.charge(g.party.ID, cost)
		if g.key.Kind.schedules() {
			q.taintBytes[g.party.ID.Owner()] += cost.record
		}
		delete(headerGrowth, g.party)
	}
	for p := range headerGrowth {
		p.Memo, p.Remember = p.prior.Memo, p.Remember && p.wasRecorded
		if !p.wasRecorded && !q.version1 {
			for _, key := range p.onceOnly() {
				p.overflow(key, p.noRoom)
			}
		}
	}
	return all
}

// vacancy is the room of an entry that its source no longer wants. The next source
// of the same entry may use it, since the record never has to keep both.
type vacancy struct {
	source SourceID
	size   size
}

func vacanciesOf(parties []*party) map[Key]vacancy {
	vacancies := map[Key]vacancy{}
	for _, p := range parties {
		for _, prior := range p.prior.Entries {
			if _, wanted := p.wants[prior.Key]; wanted || p.State != Active {
				continue
			}
			freed := entrySize(prior.Entry)
			if len(p.prior.Entries) == 1 && len(p.wants) == 0 && !p.Remember {
				freed.record += min(headerBytes(p.prior), headerBytes(RecordedSource{SourceID: p.ID, Memo: p.Memo}))
			}
			vacancies[prior.Key] = vacancy{p.ID, freed}
		}
	}
	return vacancies
}

// handOver frees the vacancy if that makes room for g, or if g takes no more than it.
func (v vacancy) handOver(q *quota, g growth, cost size) bool {
	q.charge(v.source, v.size.negated())
	refusal := q.refusal(g.party.ID, g.key.Kind, cost)
	if refusal == "" || cost.beyond(v.size) == (size{}) && (refusal != senderFull || v.source.Owner() == g.party.ID.Owner()) {
		return true
	}
	q.charge(v.source, v.size)
	return false
}

func recordedTaintBytes(source RecordedSource, header int) (bytes int) {
	for _, entry := range source.Entries {
		if entry.Key.Kind.schedules() {
			bytes, header = bytes+header+entrySize(entry.Entry).record, 0
		}
	}
	return bytes
}

func (p *party) onceOnly() (keys []Key) {
	for key, want := range p.wants {
		if want.Mode == Once {
			keys = append(keys, key)
		}
	}
	return keys
}

// overflow makes the entry keep what the record has.
func (p *party) overflow(key Key, reason string) {
	p.noRoom = reason
	if want, named := p.wants[key]; named {
		p.wants[key] = Want{Entry: want.Entry, Mode: overflowing, Reason: reason}
	}
}

func entryGrowths(p *party) (kept size, growths []growth) {
	had := make(map[Key]size, len(p.prior.Entries))
	for _, prior := range p.prior.Entries {
		// An entry on its way out still counts: its removal may be refused.
		had[prior.Key] = entrySize(prior.Entry)
		kept = kept.plus(had[prior.Key])
	}
	for _, key := range slices.SortedFunc(maps.Keys(p.wants), Key.Compare) {
		if want := p.wants[key]; want.Mode == Enforce || want.Mode == Once {
			if more := entrySize(want.Entry).beyond(had[key]); more != (size{}) {
				growths = append(growths, growth{p, key, more})
			}
		}
	}
	return kept, growths
}

func headerBytes(source RecordedSource) int {
	const framing = len(`,"priority":-2147483648,"adopt":true,"entries":[],`)
	return framing + len(encode(RecordedSource{SourceID: source.SourceID, Memo: source.Memo}))
}

func entrySize(entry Entry) size {
	s := size{record: 1 + len(encode(RecordedEntry{Entry: entry, Owned: true, Leaving: true, Since: time.Unix(0, 0).UTC()}))}
	if entry.Key.Kind == Annotation {
		s.annotations = len(entry.Key.Name) + len(entry.Value)
	}
	return s
}
