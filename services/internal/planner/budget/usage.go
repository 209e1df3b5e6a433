package budget

import (
	"cmp"
	"slices"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

// Usage lists the limited budgets that are in use and hold nothing back.
func (l *Ledger) Usage() (usage []state.Hold) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, a := range l.accounts {
		if id.class.Budgeted() && !a.limit.Unlimited && a.limit != (plan.Limit{}) && a.used() > 0 && len(a.waiting) == 0 {
			usage = append(usage, a.hold())
		}
	}
	slices.SortFunc(usage, func(a, b state.Hold) int {
		return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(a.Source.String(), b.Source.String()))
	})
	return usage
}
