package nodebudget

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner/nodebudget/spec"
)

// A halted source is let go once its count has not fallen for this long, so that the tail of a mistake that is being undone does not slip through.
const haltSettle = 2 * time.Second

// haltKey keeps a source's removals apart from its disruptive changes. A halted table must not keep its sender
// from an urgent cordon, nor many cordons keep it from lifting one.
type haltKey struct {
	group      plan.SourceID
	disruptive bool
}

func haltKeyOf(r *request) haltKey { return haltKey{r.group(), r.changes.Has(spec.Disruptive)} }

// halt is a source that wants more Nodes than haltAbove allows.
type halt struct {
	wants int
	// lowest is the least that it has wanted since it fell to the limit, at loweredAt.
	lowest    int
	loweredAt time.Time
}

// wantedNodes counts the Nodes on which each source asks for a covered change. Beside a disruptive change
// it counts those on which the source has one in place, or it could take every Node, one at a time.
func (l *Ledger) wantedNodes(a *account) map[haltKey]sets.Set[*node] {
	wanted := map[haltKey]sets.Set[*node]{}
	for _, r := range l.queue {
		if r.withdrawn || r.exempt() || r.paced || !slices.Contains(r.accounts, a) {
			continue
		}
		if wanted[haltKeyOf(r)] == nil {
			wanted[haltKeyOf(r)] = sets.New[*node]()
		}
		wanted[haltKeyOf(r)].Insert(r.node)
	}
	for _, p := range a.places {
		if p.node == nil {
			continue
		}
		for owner := range a.inPlace(p.node) {
			if nodes := wanted[haltKey{health.Owner(owner), true}]; nodes != nil {
				nodes.Insert(p.node)
			}
		}
	}
	return wanted
}

func (l *Ledger) updateHalts(a *account, now time.Time) {
	if a.HaltAbove.Unlimited {
		clear(a.halts)
		return
	}
	wanted, allowed := l.wantedNodes(a), a.HaltAbove.Of(a.usage.total.matched)
	for key, nodes := range wanted {
		if nodes.Len() > allowed {
			a.halts[key] = &halt{}
		}
	}
	for key, h := range a.halts {
		if h.wants = wanted[key].Len(); h.wants > allowed {
			continue
		}
		if h.loweredAt.IsZero() || h.wants < h.lowest {
			h.lowest, h.loweredAt = h.wants, now
		}
		if ends := h.loweredAt.Add(haltSettle); h.wants > 0 && l.Progress != nil && now.Before(ends) {
			l.dueAt = plan.Earliest(l.dueAt, ends)
			continue
		}
		delete(a.halts, key)
		l.countAgain(key)
	}
}

// countAgain is for the end of a halt: the correction may be an inventory that has only partly arrived.
func (l *Ledger) countAgain(key haltKey) {
	for _, r := range l.queue {
		if l.Progress != nil && r.counted && !r.withdrawn && !r.admitted && !r.paced && haltKeyOf(r) == key {
			l.addToRound(r)
		}
	}
}
