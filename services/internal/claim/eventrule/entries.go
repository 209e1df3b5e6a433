package eventrule

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// maxValueBytes leaves most of a claim's room to its other entries.
const maxValueBytes = claim.MaxEntryBytes / 4

// computeEntries fails only if the request's cost is used up.
func (e evaluation) computeEntries(item *Item) error {
	for _, entry := range e.entries {
		switch value, err := e.compute(entry.value, item); {
		case errors.Is(err, errRequestCost):
			return err
		case err != nil:
			item.spoil(entry.key, err)
		case !value.Omitted:
			item.put(entry.value.field, plan.Entry{Key: entry.key, Value: value.Text})
		}
	}
	return nil
}

// copyLabels fails if a map is unknown: a set without its keys would take them off the Node.
func (e evaluation) copyLabels(item *Item) error {
	for _, c := range e.copies {
		labels, err := run(e, c.from, func(p *expr.Program, vars expr.Vars) ([]expr.Copied, error) { return p.Copy(vars, c.prefix, c.as) }, nil)
		if err != nil {
			return err
		}
		if len(item.Set.Labels)+len(item.Set.Invalid)+len(labels) > claim.MaxEntries {
			return fmt.Errorf("%s: its %d keys take the claim over the limit of %d entries", c.from.field, len(labels), claim.MaxEntries)
		}
		for _, label := range labels {
			e.charge(label.Key, label.Text)
			key := plan.LabelKey(label.Key)
			switch err := plan.ValidateKey(plan.Sender, key); {
			case err != nil:
				// No Node has such a key, so there is no old value to keep.
				item.Faults = append(item.Faults, fmt.Errorf("%s: %w", c.from.field, err))
			case e.isTaken(item.Set, key):
			case label.Err != nil:
				item.spoil(key, fmt.Errorf("%s: %q: %w", c.from.field, label.Key, label.Err))
			default:
				item.put(fmt.Sprintf("%s: %q", c.from.field, label.Key), plan.Entry{Key: key, Value: label.Text})
			}
		}
	}
	return nil
}

// isTaken reports whether the rule names the label itself, or has copied it already. An event cannot overrule either.
func (e evaluation) isTaken(set *claim.Set, key plan.Key) bool {
	_, valid := set.Labels[key.Name]
	_, invalid := set.Invalid[key]
	return valid || invalid || e.labelsFrom[key.Name] != ""
}

// put takes the field that gave the entry, for messages.
func (item *Item) put(field string, entry plan.Entry) {
	err := plan.ValidateEntry(plan.Sender, entry)
	switch {
	case len(entry.Value) > maxValueBytes:
		item.spoil(entry.Key, fmt.Errorf("%s: the value is over the limit of %d KiB", field, maxValueBytes>>10))
	case err != nil:
		item.spoil(entry.Key, fmt.Errorf("%s: %w", field, err))
	case entry.Key.Kind == plan.Label:
		item.Set.Labels[entry.Key.Name] = entry.Value
	default:
		item.Set.Annotations[entry.Key.Name] = entry.Value
	}
}

// spoil has the entry keep its old value.
func (item *Item) spoil(key plan.Key, why error) {
	item.Faults = append(item.Faults, why)
	item.Set.Invalid[key] = strings.Map(printable, why.Error())
}

// printable keeps control characters out of a Node's Events: CEL's errors repeat the sender's text.
func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return unicode.ReplacementChar
}
