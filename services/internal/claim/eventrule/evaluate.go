package eventrule

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"strings"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/plan"
)

const (
	// requestCostLimit is for all expressions over all events of one request.
	requestCostLimit = 2_000_000
	// Computed text is charged too, or a small event could make thousands of copies of a large value.
	bytesPerCost = 8
)

var errRequestCost = fmt.Errorf("the request's expressions are over the cost limit of %d", requestCostLimit)

// Item is what a rule makes of one matching item.
type Item struct {
	// Index is the item's place in the list of forEach, or -1.
	Index int
	// One of Set, Release and Err is set.
	Set     *claim.Set
	Release *claim.Release
	Err     error
	// Faults did not stop the Set or Release: entries that have no value, and texts that were lost.
	Faults []error
}

// Input is an event as expressions see it.
type Input struct {
	Attributes map[string]string
	Data       expr.Value
}

// Evaluate yields the items that match or fail. One meter serves a whole request.
func (r *Rule) Evaluate(in Input, meter *expr.Meter) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		e := evaluation{Rule: r, meter: meter, vars: expr.Vars{"event": in.Attributes, "data": in.Data}}
		values, err := e.items(in.Data)
		if err != nil {
			yield(Item{Index: -1, Err: err})
			return
		}
		for i, value := range values {
			item := Item{Index: i}
			if r.forEach == nil {
				item.Index = -1
			}
			e.vars["item"] = value
			if err := e.fill(&item); err != nil {
				item = Item{Index: item.Index, Err: err}
			}
			if (item.Set != nil || item.Release != nil || item.Err != nil) && !yield(item) {
				return
			}
		}
	}
}

type evaluation struct {
	*Rule
	meter *expr.Meter
	vars  expr.Vars
}

// run returns absent for an expression that the rule leaves out.
func run[T any](e evaluation, x *expression, as func(*expr.Program, expr.Vars) (T, error), absent T) (T, error) {
	if x == nil {
		return absent, nil
	}
	if e.meter.Spent > requestCostLimit {
		return absent, errRequestCost
	}
	result, err := as(x.program.On(e.meter), e.vars)
	if err != nil {
		return absent, fmt.Errorf("%s: %w", x.field, err)
	}
	return result, nil
}

// compute adds to the item's faults if the expression has lost all of a text.
func (e evaluation) compute(x *expression, item *Item) (expr.Computed, error) {
	value, err := run(e, x, (*expr.Program).OptionalText, expr.Computed{})
	if e.charge(value.Text); value.Warning != "" {
		item.Faults = append(item.Faults, fmt.Errorf("%s: %s", x.field, value.Warning))
	}
	return value, err
}

func (e evaluation) text(x *expression, item *Item) (string, error) {
	value, err := e.compute(x, item)
	if value.Omitted {
		return "", fmt.Errorf("%s: the result is an empty optional: expected %s", x.field, expr.Text)
	}
	return value.Text, err
}

func (e evaluation) charge(computed ...string) {
	for _, text := range computed {
		e.meter.Spent += uint64(len(text) / bytesPerCost)
	}
}

func (e evaluation) items(data expr.Value) ([]expr.Value, error) {
	if e.Err != nil {
		return nil, fmt.Errorf("the rule is broken: %w", e.Err)
	}
	return run(e, e.forEach, (*expr.Program).List, []expr.Value{data})
}

// fill leaves an item that does not match empty.
func (e evaluation) fill(item *Item) error {
	if matches, err := run(e, e.match, (*expr.Program).Bool, true); err != nil || !matches {
		return err
	}
	id, target, err := e.identify(item)
	if err != nil {
		return err
	}
	released, err := run(e, e.releaseWhen, (*expr.Program).Bool, false)
	if err != nil {
		return err
	}
	at, err := run(e, e.time, (*expr.Program).Time, time.Time{})
	if err != nil {
		return err
	}
	if released {
		item.Release = &claim.Release{ClaimRelease: id, After: e.clearAfter, Time: at}
		return nil
	}
	set := &claim.Set{Claim: e.fixed, Invalid: map[plan.Key]string{}, Time: at}
	set.Name, set.Cluster, set.Node = id.Name, id.Cluster, target
	set.Labels, set.Annotations = maps.Clone(set.Labels), maps.Clone(set.Annotations)
	item.Set = set
	return cmp.Or(e.computeEntries(item), e.copyLabels(item), e.computeNote(item))
}

// computeNote fails only if the request's cost is used up: a claim matters more than its note.
func (e evaluation) computeNote(item *Item) error {
	note, err := e.compute(e.note, item)
	if errors.Is(err, errRequestCost) {
		return err
	}
	if err != nil {
		item.Faults = append(item.Faults, err)
	}
	item.Set.Note = claim.FitNote(note.Text)
	return nil
}

func (e evaluation) identify(item *Item) (id api.ClaimRelease, target api.ClaimTarget, err error) {
	node, err := e.text(e.node, item)
	if err != nil {
		return id, target, err
	}
	target = e.target(strings.TrimSpace(node))
	if err := claim.ValidateTarget(target); err != nil {
		return id, target, fmt.Errorf("node: %w", err)
	}
	claimName, err := e.text(e.claimName, item)
	if err != nil {
		return id, target, err
	}
	id.Name = nameOf(e.Name, target, claimName)
	id.Cluster, err = e.text(e.cluster, item)
	return id, target, err
}
