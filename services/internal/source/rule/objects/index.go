package objects

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
)

// maxPerNode bounds the work that one check adds to a Node's plan.
const maxPerNode = 1000

var errTooMany = fmt.Errorf("more than %d items may point to the Node: narrow the check with selector, match or node", maxPerNode)

// ConflictError says that a Node and its object cannot be paired, because there are several of one or the other.
type ConflictError struct{ Message string }

func (e ConflictError) Error() string { return e.Message }

// Digest stands for an object's name in a Node's record. It is stored, so it must not change.
func Digest(name cache.ObjectName) string {
	sum := sha256.Sum256([]byte(name.String()))
	return base64.RawURLEncoding.EncodeToString(sum[:6])
}

// result is what the expressions make of one object. It is zero if that is gone, or points nowhere.
type result struct {
	matches []*Match
	failure error
}

// index finds the matches of a Node.
type index struct {
	kind  string
	by    Target
	nodes source.Nodes
	// waiting has, by Digest, the Nodes that keep their entries while an object fails.
	waiting readers[string]

	mu       sync.RWMutex
	byKey    map[string][]*Match
	byObject map[cache.ObjectName][]*Match
	count    int
	// failures are by Digest.
	failures map[string]error
	// noneMatch means that some objects fail and that nothing matches, and allFail that they all fail.
	noneMatch, allFail bool
	// firstFailure is the failure whose text sorts first, or nil.
	firstFailure error
}

func newIndex(q Query, nodes source.Nodes) *index {
	return &index{
		kind: q.Kind.Kind, by: q.By, nodes: nodes,
		byKey: map[string][]*Match{}, byObject: map[cache.ObjectName][]*Match{}, failures: map[string]error{},
	}
}

// Found is what points to one Node.
type Found struct {
	// Matches are in order of namespace, name and item.
	Matches []*Match
	// Failure is that of an object which may point to the Node too.
	Failure error
	// Doubt is set if some objects fail and the others point nowhere, as after a mistake in the rule.
	Doubt error
}

// Finder is the informer of a Query.
type Finder interface {
	informers.Informer
	// Find takes the Digest of each object that pointed to the Node when it was last written.
	Find(node *corev1.Node, had []string) (Found, error)
}

// Find implements Finder.
func (x *index) Find(node *corev1.Node, had []string) (found Found, err error) {
	keys, candidates := x.by.keysOf(node), 0
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, key := range keys {
		matches := x.byKey[key]
		if len(matches) == 0 {
			continue
		}
		if candidates += len(matches); candidates > maxPerNode {
			return Found{}, errTooMany
		}
		if rival := x.rivalOf(node, key); rival != "" {
			return Found{}, ConflictError{fmt.Sprintf("the Node %s also has the %s %.300q, to which a %s points", rival, x.by, key, x.kind)}
		}
		for _, match := range matches {
			if match.selects(node) {
				found.Matches = append(found.Matches, match)
			}
		}
	}
	slices.SortFunc(found.Matches, compareMatches)
	for _, digest := range had {
		// One bad item does not put in doubt the Nodes that the object's other items point to.
		if failure := x.failures[digest]; failure != nil && !slices.ContainsFunc(found.Matches, func(m *Match) bool { return Digest(m.Name) == digest }) {
			x.waiting.add(digest, node.Name)
			found.Failure = failure
		}
	}
	if x.noneMatch {
		found.Doubt = x.firstFailure
	}
	// Such a mistake would otherwise take the entries off every Node whose objects have other names now.
	if x.allFail && found.Failure == nil {
		found.Failure = x.firstFailure
	}
	return found, nil
}

// rivalOf names another Node with the key, so that none can take another's object by reporting its ID.
func (x *index) rivalOf(node *corev1.Node, key string) (name string) {
	for _, other := range x.by.nodesWith(x.nodes, key) {
		if other.Name != node.Name && (name == "" || other.Name < name) {
			name = other.Name
		}
	}
	return name
}

// Failure implements informers.Failer.
func (x *index) Failure() error {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.firstFailure
}

func (x *index) countWithout(names sets.Set[cache.ObjectName]) int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	count := x.count
	for name := range names {
		count -= len(x.byObject[name])
	}
	return count
}

// change is what an apply has touched.
type change struct {
	// matches has those that came or went, by key.
	matches map[string][]*Match
	// waiting are the Nodes of the objects that failed before.
	waiting             sets.Set[string]
	failures, everyNode bool
}

// apply takes the new results of some objects, and the number of all.
func (x *index) apply(results map[cache.ObjectName]result, objects int) change {
	c := change{matches: map[string][]*Match{}, waiting: sets.New[string]()}
	x.mu.Lock()
	defer x.mu.Unlock()
	for name := range results {
		for _, match := range x.byObject[name] {
			c.matches[match.key] = append(c.matches[match.key], match)
		}
		x.count -= len(x.byObject[name])
		delete(x.byObject, name)
	}
	for key := range c.matches {
		x.byKey[key] = slices.DeleteFunc(x.byKey[key], func(m *Match) bool { _, replaced := results[m.Name]; return replaced })
		if len(x.byKey[key]) == 0 {
			delete(x.byKey, key)
		}
	}
	for name, r := range results {
		for _, match := range r.matches {
			x.byKey[match.key], c.matches[match.key] = append(x.byKey[match.key], match), append(c.matches[match.key], match)
		}
		if x.count += len(r.matches); len(r.matches) > 0 {
			x.byObject[name] = r.matches
		}
		x.setFailure(name, r.failure, &c)
	}
	noneMatched, allFailed, first := x.noneMatch, x.allFail, fmt.Sprint(x.firstFailure)
	if c.failures {
		x.firstFailure = nil
		for _, failure := range x.failures {
			if x.firstFailure == nil || failure.Error() < x.firstFailure.Error() {
				x.firstFailure = failure
			}
		}
	}
	x.noneMatch = len(x.failures) > 0 && x.count == 0
	x.allFail = x.noneMatch && len(x.failures) == objects
	c.everyNode = x.noneMatch != noneMatched || x.allFail != allFailed || x.noneMatch && first != x.firstFailure.Error()
	return c
}

func (x *index) setFailure(name cache.ObjectName, failure error, c *change) {
	digest := Digest(name)
	if failure == nil && x.failures[digest] == nil {
		return
	}
	c.failures = true
	x.waiting.take(digest, c.waiting)
	if delete(x.failures, digest); failure != nil {
		x.failures[digest] = fmt.Errorf("%s %s: %w", x.kind, name, failure)
	}
}

// nodesOf lists the Nodes that a change concerns.
func (x *index) nodesOf(c change) sets.Set[string] {
	nodes := c.waiting
	if x.by.namesOne() {
		for key := range c.matches {
			for _, node := range x.by.nodesWith(x.nodes, key) {
				nodes.Insert(node.Name)
			}
		}
	} else if len(c.matches) > 0 {
		for _, node := range x.nodes.List() {
			selects := func(m *Match) bool { return m.selects(node) }
			if slices.ContainsFunc(x.by.keysOf(node), func(key string) bool { return slices.ContainsFunc(c.matches[key], selects) }) {
				nodes.Insert(node.Name)
			}
		}
	}
	return nodes
}
