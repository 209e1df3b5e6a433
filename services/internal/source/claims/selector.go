package claims

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// maxSelectorTerms bounds the different selectors of one sender's live claims,
// and so the time to match them against a Node and the memory to hold them.
const maxSelectorTerms = 100_000

var errSelectorLimit = fmt.Errorf("the different selectors of one sender's claims hold at most %d terms in all", maxSelectorTerms)

// selector is parsed once for all the claims that state it.
type selector struct {
	labels.Selector
	text  string
	terms int
	// users is guarded by the table's mutex.
	users int
}

func termsOf(text string) int { return strings.Count(text, ",") + 1 }

// selectorTable has a mutex of its own, because parsing is slow. Planning never takes it.
type selectorTable struct {
	mu sync.Mutex
	// scopes come from the senders file, so they are few and do not count.
	claimed, scopes map[string]*selector
	terms           int
}

func (t *selectorTable) scope(text string) (*selector, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return intern(t.scopes, text)
}

// acquire fails with errSelectorLimit if there is no room.
func (t *selectorTable) acquire(text string) (*selector, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.claimed[text] == nil && t.terms+termsOf(text) > maxSelectorTerms {
		return nil, errSelectorLimit
	}
	s, err := intern(t.claimed, text)
	if err != nil {
		return nil, err
	}
	if s.users++; s.users == 1 {
		t.terms += s.terms
	}
	return s, nil
}

// release accepts nil.
func (t *selectorTable) release(s *selector) {
	if s == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.users--; s.users == 0 {
		t.terms -= s.terms
		delete(t.claimed, s.text)
	}
}

// readAny reports whether any selector or scope depends on one of the labels.
func (t *selectorTable) readAny(keys sets.Set[string]) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, known := range []map[string]*selector{t.scopes, t.claimed} {
		for _, s := range known {
			requirements, _ := s.Requirements()
			if slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return keys.Has(r.Key()) }) {
				return true
			}
		}
	}
	return false
}

func intern(known map[string]*selector, text string) (*selector, error) {
	if known[text] == nil {
		parsed, err := labels.Parse(text)
		if err != nil {
			return nil, err
		}
		known[text] = &selector{Selector: parsed, text: text, terms: termsOf(text)}
	}
	return known[text], nil
}

// matcher matches selectors against one Node's labels, each long one only once.
type matcher struct {
	labels labels.Set
	known  map[*selector]bool
}

func newMatcher(nodeLabels map[string]string) matcher {
	return matcher{nodeLabels, map[*selector]bool{}}
}

// matches takes nil as matching everything.
func (m matcher) matches(s *selector) bool {
	const cheaperThanRemembering = 2
	switch {
	case s == nil:
		return true
	case s.terms <= cheaperThanRemembering:
		return s.Matches(m.labels)
	}
	matches, known := m.known[s]
	if !known {
		matches = s.Matches(m.labels)
		m.known[s] = matches
	}
	return matches
}

func (m matcher) selects(c *storedClaim) bool { return m.matches(c.selector) && m.matches(c.scope) }
