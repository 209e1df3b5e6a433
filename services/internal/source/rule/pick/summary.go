package pick

import "fmt"

// Summary is the state of a Table.
type Summary struct {
	// Synced means that every Node has been heard of, and Decided that each has had its answer too.
	Synced, Decided bool
	Picked          int
	// Shortfall says where there are too few candidates, or is empty.
	Shortfall string
}

// Summary names only the first domain that is short, so that its text is stable.
func (t *Table) Summary() Summary {
	t.mu.Lock()
	defer t.mu.Unlock()
	summary := Summary{Synced: t.hasSynced(), Decided: t.awaited == nil && t.undecided.Len() == 0}
	var first *domain
	short := 0
	for _, d := range t.domains {
		summary.Picked += d.holders.Len()
		if t.vacancies(d) <= d.candidates.Len() {
			continue
		}
		if short++; first == nil || d.place.Domain < first.place.Domain {
			first = d
		}
	}
	switch {
	case !summary.Synced:
	case first != nil:
		summary.Shortfall = fmt.Sprintf("too few candidates: it can fill %d of %d seats", first.holders.Len()+first.candidates.Len(), t.seats(first))
		if where := first.place.where(); where != "" {
			summary.Shortfall += " among the Nodes" + where
		}
		if short > 1 {
			summary.Shortfall += fmt.Sprintf("; %d domains are short in all", short)
		}
	case len(t.domains) == 0 && t.options.Count.Of(0) > 0:
		summary.Shortfall = "too few candidates: it selects no Node"
	}
	return summary
}
