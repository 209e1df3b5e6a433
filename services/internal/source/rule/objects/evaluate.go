package objects

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/client-go/tools/cache"

	"github.com/labelsync/labelsync/services/internal/expr"
)

// maxItems is twice what a MachinePool may list.
const maxItems = 20_000

var errObjectCost = fmt.Errorf("the expressions are over the cost limit of %d for one object", objectCostLimit)

// Match is one item that points to some Nodes. It does not change.
type Match struct {
	Name   cache.ObjectName
	Object map[string]any
	Item   expr.Value
	// position is the item's place in the list of forEach.
	position int
	pointer
}

func compareMatches(a, b *Match) int {
	return cmp.Or(cmp.Compare(a.Name.Namespace, b.Name.Namespace), cmp.Compare(a.Name.Name, b.Name.Name), a.position-b.position)
}

// programs are a Query's expressions. One that is left out is nil.
type programs struct {
	forEach, match, node *expr.Program
	by                   Target
}

func (q Query) compile() (programs, error) {
	var errs []error
	compile := func(env *expr.Env, text string, want expr.Result) *expr.Program {
		if text == "" {
			return nil
		}
		program, err := env.Compile(text, want)
		errs = append(errs, err)
		return program
	}
	p := programs{compile(ForEachEnv(), q.ForEach, expr.List), compile(ItemEnv(), q.Match, expr.Bool), compile(ItemEnv(), q.Node, expr.Text), q.By}
	return p, errors.Join(errs...)
}

// evaluate returns the first failure, beside the matches of the items that did not fail.
func (p programs) evaluate(name cache.ObjectName, object map[string]any, cluster expr.Value) (matches []*Match, failure error) {
	vars, meter := expr.Vars{VarObject: object, VarCluster: cluster}, &expr.Meter{}
	items := []expr.Value{object}
	if p.forEach != nil {
		var err error
		if items, err = p.forEach.On(meter).List(vars); err != nil {
			return nil, fmt.Errorf("forEach: %w", err)
		}
		if len(items) > maxItems {
			return nil, fmt.Errorf("forEach: its %d items are over the limit of %d", len(items), maxItems)
		}
	}
	for i, item := range items {
		if meter.Spent > objectCostLimit {
			return nil, errObjectCost
		}
		vars[VarItem] = item
		switch target, matched, err := p.point(vars, meter); {
		case err != nil && p.forEach != nil:
			failure = cmp.Or(failure, fmt.Errorf("item %d: %w", i, err))
		case err != nil:
			failure = err
		case matched:
			matches = append(matches, &Match{Name: name, Object: object, Item: item, position: i, pointer: target})
		}
	}
	return matches, failure
}

func (p programs) point(vars expr.Vars, meter *expr.Meter) (target pointer, matched bool, err error) {
	if p.match != nil {
		if matched, err = p.match.On(meter).Bool(vars); err != nil {
			return target, false, fmt.Errorf("match: %w", err)
		} else if !matched {
			return target, false, nil
		}
	}
	if p.node == nil {
		return pointer{key: anyNode}, true, nil
	}
	text, err := p.node.On(meter).Text(vars)
	if err == nil {
		target, err = p.by.parse(text)
	}
	if err != nil {
		return target, false, fmt.Errorf("node.%s: %w", p.by, err)
	}
	return target, true, nil
}
