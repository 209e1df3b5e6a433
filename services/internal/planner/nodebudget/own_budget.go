package nodebudget

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

type ownKey struct {
	owner plan.SourceID
	class state.Class
}

// ownBudgets foresees, during one decision, what the sources' own budgets will say.
type ownBudgets struct {
	ledger  *Ledger
	allowed map[ownKey]int
	// taken counts the admitted Nodes that those budgets have not heard of yet.
	taken map[ownKey]int
}

// limited yields each of its source's own budgets that the request would spend.
func (r *request) limited(yield func(ownKey, plan.Limit) bool) {
	if r.evicts && !r.own.Evict.Unlimited && !yield(ownKey{r.owner, state.Evict}, r.own.Evict) {
		return
	}
	if r.fences && !r.own.Fence.Unlimited {
		yield(ownKey{r.owner, state.Fence}, r.own.Fence)
	}
}

func (o *ownBudgets) allows(r *request, key ownKey, limit plan.Limit) int {
	if allowed, known := o.allowed[key]; known {
		return allowed
	}
	base := 0
	for n := range o.ledger.nodes {
		base += one(r.own.Selector == nil || r.own.Selector.Matches(labels.Set(n.Labels)))
	}
	if o.allowed == nil {
		o.allowed = map[ownKey]int{}
	}
	o.allowed[key] = limit.Of(base)
	return o.allowed[key]
}

// judge holds a request only if none of it could be written.
func (o *ownBudgets) judge(r *request) (why hold) {
	full := 0
	for key, limit := range r.limited {
		if used, includes := o.ledger.OwnUse(key.owner, key.class, r.node.Name); !includes && used+o.taken[key] >= o.allows(r, key, limit) {
			full, why = full+1, hold{cause: byOwnBudget, class: key.class, detail: limit.String()}
		}
	}
	if full < one(r.evicts)+one(r.fences) {
		return hold{}
	}
	return why
}

func (o *ownBudgets) take(r *request) {
	if o.taken == nil {
		o.taken = map[ownKey]int{}
	}
	for key := range r.limited {
		if _, includes := o.ledger.OwnUse(key.owner, key.class, r.node.Name); !includes {
			o.taken[key]++
		}
	}
}
