package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/labelsync/labelsync/services/gateway/intake"
	"github.com/labelsync/labelsync/services/gateway/refusal"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/eventrule"
	"github.com/labelsync/labelsync/services/internal/expr"
)

// A rule can make much of a small event. Past fewEntries, a request takes all of its sender's memory for storing.
const (
	fewEntries = 500
	maxEntries = 500_000
	// A claim takes as much memory as this many entries, and so does the reason why an entry has no value.
	entriesPerClaim = 8
)

// applyRules adds to change what the EventRules make of an event.
func (s *submission) applyRules(e intake.Event, change *claim.Event) error {
	rules, err := s.rules()
	if err != nil {
		return err
	}
	change.AllowPartial = true
	input := sync.OnceValues(func() (eventrule.Input, error) { return inputOf(e) })
	matched := false
	for _, rule := range rules {
		if !rule.Takes(s.caller.Name, e.Type()) {
			continue
		}
		in, err := input()
		if err != nil {
			return refusal.Malformed("data", "%.200s", err)
		}
		for item := range rule.Evaluate(in, &s.meter) {
			matched = true
			for _, why := range s.addItem(item, change) {
				s.fail(rule.Name, e, inItem(item, why))
			}
			if err := cmp.Or(s.checkSize(*change), s.countEntries(item)); err != nil {
				return err
			}
		}
	}
	if !matched {
		s.Unmatched++
	}
	return nil
}

func (s *submission) countEntries(item eventrule.Item) error {
	if set := item.Set; set != nil {
		s.entries += len(set.Labels) + len(set.Annotations) + entriesPerClaim*(1+len(set.Invalid))
	} else if item.Release != nil {
		s.entries += entriesPerClaim
	}
	switch {
	case s.entries > maxEntries:
		return refusal.TooLarge("", "EventRules make more than the limit of %d entries of the request, where a claim counts as %d more", maxEntries, entriesPerClaim)
	case s.entries > fewEntries:
		return s.reserve(maxStoringBytes)
	}
	return nil
}

func inputOf(e intake.Event) (in eventrule.Input, err error) {
	in.Attributes = e.Attributes()
	if e.JSON {
		in.Data, err = expr.FromJSON(e.Data())
	} else if len(e.Data()) > 0 {
		in.Data = strings.ToValidUTF8(string(e.Data()), "\ufffd")
	}
	return in, err
}

// addItem returns why the item will not land, or else its faults.
func (s *submission) addItem(item eventrule.Item, change *claim.Event) []error {
	switch {
	case item.Set != nil:
		if err := s.admitSet(*item.Set); err != nil {
			return []error{err}
		}
		change.Sets = append(change.Sets, *item.Set)
		return item.Faults
	case item.Release != nil:
		if err := s.admitRelease(item.Release.ClaimRelease); err != nil {
			return []error{err}
		}
		change.Releases = append(change.Releases, *item.Release)
		return item.Faults
	default:
		return []error{item.Err}
	}
}

func inItem(item eventrule.Item, why error) error {
	if _, is := errors.AsType[*refusal.Error](why); !is {
		why = refusal.Malformed("", "%v", why)
	}
	if item.Index < 0 {
		return why
	}
	return refusal.Under(fmt.Sprintf("item[%d]", item.Index), why)
}
