package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
)

// MaxDrainSelectorBytes limits the text of skip and of await, which each Node's record holds.
const MaxDrainSelectorBytes = 4096

// DrainTerms say what a drain does with which Pods.
type DrainTerms struct {
	Skip, Await labels.Selector
	// ForceAfter is zero for never.
	ForceAfter time.Duration
}

// DrainEntry has the terms as its value, such as "skip app=a; forceAfter 2h".
func DrainEntry(stated api.Drain) Entry {
	var parts []string
	for _, term := range drainFields(&stated) {
		if *term.text != "" {
			parts = append(parts, term.name+" "+*term.text)
		}
	}
	return Entry{DrainKey(), strings.Join(parts, "; ")}
}

type drainField struct {
	name string
	text *string
}

func drainFields(stated *api.Drain) []drainField {
	return []drainField{{"skip", &stated.Skip}, {"await", &stated.Await}, {"forceAfter", &stated.ForceAfter}}
}

// ReadDrain takes the value of a DrainEntry. No valid term holds a semicolon.
func ReadDrain(value string) (DrainTerms, error) {
	var stated api.Drain
	for part := range strings.SplitSeq(value, "; ") {
		for _, term := range drainFields(&stated) {
			if text, named := strings.CutPrefix(part, term.name+" "); named {
				*term.text = text
			}
		}
	}
	if DrainEntry(stated).Value != value {
		return DrainTerms{}, fmt.Errorf("%.100q are not the terms of a drain", value)
	}
	return ParseDrain(stated)
}

// ParseDrain checks the terms. Errors begin with the field's name and a colon.
func ParseDrain(stated api.Drain) (terms DrainTerms, err error) {
	if terms.Skip, err = parsePodSelector(stated.Skip); err != nil {
		return DrainTerms{}, fmt.Errorf("skip: %w", err)
	}
	if terms.Await, err = parsePodSelector(stated.Await); err != nil {
		return DrainTerms{}, fmt.Errorf("await: %w", err)
	}
	if stated.ForceAfter == "" {
		return terms, nil
	}
	const maxBytes = 64
	if terms.ForceAfter, err = time.ParseDuration(stated.ForceAfter); err != nil || terms.ForceAfter <= 0 || len(stated.ForceAfter) > maxBytes {
		return DrainTerms{}, fmt.Errorf("forceAfter: %.50q is not a duration above zero, such as 90s, 30m or 48h", stated.ForceAfter)
	}
	return terms, nil
}

func parsePodSelector(text string) (labels.Selector, error) {
	switch {
	case text == "":
		return labels.Nothing(), nil
	case text == api.EveryPod:
		return labels.Everything(), nil
	case len(text) > MaxDrainSelectorBytes:
		return nil, fmt.Errorf("is longer than %d bytes", MaxDrainSelectorBytes)
	// The parser takes a NUL for the end of the text.
	case strings.ContainsFunc(text, func(r rune) bool { return r < ' ' }):
		return nil, errors.New("holds a control character")
	}
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("is not a label selector: %w", err)
	}
	if selector.Empty() {
		return nil, fmt.Errorf("is blank: write %s for every Pod, or leave it out", api.EveryPod)
	}
	return selector, nil
}

// DrainOf puts the drain of a rule in the form of a claim's. Errors begin with the field's name and a colon.
func DrainOf(stated *v1alpha1.Drain) (drain api.Drain, err error) {
	if drain.Skip, err = selectorText(stated.Skip); err != nil {
		return api.Drain{}, fmt.Errorf("skip: %w", err)
	}
	if drain.Await, err = selectorText(stated.Await); err != nil {
		return api.Drain{}, fmt.Errorf("await: %w", err)
	}
	if stated.ForceAfter != nil {
		drain.ForceAfter = stated.ForceAfter.Duration.String()
	}
	_, err = ParseDrain(drain)
	return drain, err
}

func selectorText(stated *v1alpha1.Selector) (string, error) {
	if stated == nil {
		return "", nil
	}
	selector, err := metav1.LabelSelectorAsSelector(stated.LabelSelector())
	if err != nil {
		return "", err
	}
	// Requirements on one key come in no fixed order, and another text would cost a write.
	requirements, _ := selector.Requirements()
	texts := make([]string, len(requirements))
	for i := range requirements {
		texts[i] = requirements[i].String()
	}
	slices.Sort(texts)
	return cmp.Or(strings.Join(texts, ","), api.EveryPod), nil
}
