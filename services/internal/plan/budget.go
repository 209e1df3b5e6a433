package plan

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/labelsync/labelsync/pkg/api"
)

// Budget caps how many Nodes one rule, gate or sender may hold at once.
type Budget struct {
	Evict, Fence Limit
	// Selector picks the Nodes that a percentage is taken of. Nil picks all.
	Selector labels.Selector
}

// Limit is a number of Nodes, a percentage of them, or no limit.
type Limit struct {
	Count              int
	Percent, Unlimited bool
}

// ParseBudget fills in the defaults for that kind of source. Errors begin with the field's name.
func ParseBudget(kind SourceKind, stated api.Budget, selector labels.Selector) (Budget, error) {
	budget := Budget{Evict: Limit{Count: 10, Percent: true}, Fence: cmp.Or(kind.Traits().defaultFence, Limit{Unlimited: true}), Selector: selector}
	if err := budget.Evict.parse(stated.Evict); err != nil {
		return Budget{}, fmt.Errorf("budget.evict: %w", err)
	}
	if err := budget.Fence.parse(stated.Fence); err != nil {
		return Budget{}, fmt.Errorf("budget.fence: %w", err)
	}
	return budget, nil
}

func (l *Limit) parse(stated *intstr.IntOrString) (err error) {
	if stated != nil {
		*l, err = ParseLimit(*stated)
	}
	return err
}

// ParseLimit reads what String writes.
func ParseLimit(stated intstr.IntOrString) (Limit, error) {
	text := stated.String()
	if text == "unlimited" {
		return Limit{Unlimited: true}, nil
	}
	digits, percent := strings.CutSuffix(text, "%")
	count, err := strconv.Atoi(digits)
	if err != nil || count < 0 || percent && count > 100 {
		return Limit{}, fmt.Errorf("%.50q is not a number of Nodes, a whole percentage up to 100%% or \"unlimited\"", text)
	}
	return Limit{Count: count, Percent: percent}, nil
}

// Of is a limited number of Nodes out of total. A percentage is rounded up.
func (l Limit) Of(total int) int {
	if l.Percent {
		return (total*l.Count + 99) / 100
	}
	return l.Count
}

// String is the limit as it is written in a rule.
func (l Limit) String() string {
	switch {
	case l.Unlimited:
		return "unlimited"
	case l.Percent:
		return strconv.Itoa(l.Count) + "%"
	default:
		return strconv.Itoa(l.Count)
	}
}
