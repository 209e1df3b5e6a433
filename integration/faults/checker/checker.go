// Package checker reads every version of every Node, and judges it by labelsync's
// promises. Its model shares no code with the product, and never reads the record.
package checker

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Each violation begins with the promise that it breaks.
const (
	OnlyOurs          = "only ours"
	OneWrite          = "one write"
	NeverBackwards    = "never backwards"
	UnknownIsNotEmpty = "unknown is not empty"
	WithinBudget      = "within budget"
	NoFights          = "no fights"
	Shared            = "shared entries"
	Paused            = "paused"
	Overridden        = "overridden"
	NoLoops           = "no loops"
	WithinScope       = "within scope"
	WithinNodeBudget  = "within NodeBudget"
	Drained           = "drains"
)

// Checker is safe for concurrent use.
type Checker struct {
	standing Standing
	began    time.Time

	mu         sync.Mutex
	nodes      map[string]*nodeModel
	pool       *poolModel
	eligible   []string
	sharers    []sharer
	violations []error
	counts     Counts
}

// Counts says how much was checked.
type Counts struct {
	Versions, ByLabelsync int
	// Of labelsync's versions: those of a locked Node, those that mend a record, and those that set the contested entry.
	Locked, Mended, Contested int
	// Of labelsync's versions: those that change the shared taint while several sources want it,
	// those of a Node with an override, and those of a Node that the greedy sender has crowded.
	Shared, Overridden, Crowded int
	// Looped are labelsync's versions of the Node on which the greedy sender's claims undo each other.
	Looped int
	// In the Pool: how often a Node became active, and the Pods that were evicted or deleted.
	Admitted, Evicted, Forced int
}

// nodeModel outlasts the Node objects that have its name.
type nodeModel struct {
	name string
	// node is nil while there is none.
	node    *corev1.Node
	entries Entries
	stamp   int
	hadOnce bool
	// floors holds the latest step that the Node has shown of each of its sources.
	floors map[*Source]int
	// disturbed keys were last set by a rival, or by the Node's registration.
	disturbed map[string]bool
	// lagging keys may be behind their source's others, as admission has refused to change them.
	lagging  map[string]bool
	override override
}

// New returns a Checker for a cluster that has no Nodes yet.
func New(standing Standing) *Checker {
	return &Checker{standing: standing, began: time.Now(), nodes: map[string]*nodeModel{}, pool: newPoolModel(standing.Pool)}
}

func (c *Checker) model(name string) *nodeModel {
	if c.nodes[name] == nil {
		c.nodes[name] = &nodeModel{name: name, floors: map[*Source]int{}, disturbed: map[string]bool{}, lagging: map[string]bool{}}
	}
	return c.nodes[name]
}

// Source declares a source that has these keys to itself on these Nodes, before they register.
func (c *Checker) Source(name string, nodes []string, keys ...string) *Source {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &Source{name: name, keys: keys, mu: &c.mu, steps: make([]step, 1)}
	for _, node := range nodes {
		c.model(node).floors[s] = 0
	}
	return s
}

func (n *nodeModel) sourceKeys() (keys []string) {
	for source := range n.floors {
		keys = append(keys, source.keys...)
	}
	return keys
}

// Saw takes each version in the order of writing.
func (c *Checker) Saw(node *corev1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts.Versions++
	if c.pool.nodes[node.Name] != nil {
		c.sawInPool(node)
	} else {
		c.saw(node)
	}
	c.pool.revision = revisionOf(node.ResourceVersion)
	c.judgePods()
}

func (c *Checker) saw(node *corev1.Node) {
	n := c.model(node.Name)
	registered, byRival := n.node == nil, stampOf(node) > n.stamp
	before, overridden := n.entries, n.override.key
	n.override = overrideOf(node)
	n.node, n.entries, n.stamp = node, EntriesOf(node), max(n.stamp, stampOf(node))
	switch {
	case registered:
		n.hadOnce = false
		n.disturb(append(n.sourceKeys(), c.standing.Shared))
		if !byRival {
			c.violate(node, fmt.Errorf("%s: a deleted Node was created again", NeverBackwards))
		}
	case byRival:
		n.disturb(append(before.changedIn(n.entries), overridden))
		if n.entries.has(c.standing.Lock) {
			n.lockTaints()
		}
	default:
		c.count(n)
		c.checkWrite(n, before.changedIn(n.entries))
	}
	c.violate(node, n.checkOverride())
}

// Deleted takes the deletion of a Node, in order with Saw.
func (c *Checker) Deleted(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.model(name).node = nil
}

func (n *nodeModel) disturb(keys []string) {
	for _, key := range keys {
		n.disturbed[key] = true
	}
}

func (n *nodeModel) lockTaints() {
	for _, key := range n.sourceKeys() {
		n.lagging[key] = strings.HasPrefix(key, "taint:")
	}
}

// excused keys need not show their source's step yet.
func (n *nodeModel) excused(key string) bool {
	return n.disturbed[key] || n.lagging[key] || key == n.override.key
}

func (c *Checker) count(n *nodeModel) {
	c.counts.ByLabelsync++
	if n.entries.has(c.standing.Lock) {
		c.counts.Locked++
	}
	if n.disturbed["annotation:"+Record] {
		c.counts.Mended++
	}
	if n.override.key != "" {
		c.counts.Overridden++
	}
	if c.standing.Greedy.crowds(n) {
		c.counts.Crowded++
	}
	if n.name == c.standing.Greedy.Looping {
		c.counts.Looped++
	}
}

func (c *Checker) checkWrite(n *nodeModel, changed []string) {
	if len(changed) == 0 {
		c.violate(n.node, fmt.Errorf("%s: a write changed nothing", OneWrite))
	}
	c.violate(n.node, n.checkPause(changed))
	c.violate(n.node, c.checkShared(n, slices.Contains(changed, c.standing.Shared)))
	sourceKeys := n.sourceKeys()
	for _, key := range changed {
		delete(n.disturbed, key)
		switch {
		case c.standing.Greedy.has(key):
			c.violate(n.node, c.standing.Greedy.checkChange(n, key))
		case key != c.standing.Shared && !slices.Contains(sourceKeys, key):
			c.violate(n.node, c.checkChange(n, key))
		}
	}
	for source, floor := range n.floors {
		if slices.ContainsFunc(source.keys, func(key string) bool { return slices.Contains(changed, key) }) {
			var err error
			n.floors[source], err = source.advance(floor, n)
			c.violate(n.node, err)
		}
		if !n.entries.has(c.standing.Lock) && source.shows(n.floors[source], n, nothingExcused) {
			for _, key := range source.keys {
				delete(n.lagging, key)
			}
		}
	}
}

func (c *Checker) violate(node *corev1.Node, err error) {
	if err != nil {
		seen := time.Now().UTC().Format("15:04:05.000")
		c.violations = append(c.violations, fmt.Errorf("%w (Node %s, version %s, seen at %s)", err, node.Name, node.ResourceVersion, seen))
	}
}

// Err returns the first violations, or nil if there is none.
func (c *Checker) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return errors.Join(c.violations[:min(len(c.violations), 20)]...)
}

// Counts returns the figures so far.
func (c *Checker) Counts() Counts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts
}

// Converged returns nil if the Nodes that exist are exactly the given ones, each
// at least at the given stamp, and all show what their sources want.
func (c *Checker) Converged(stamps map[string]int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	errs := []error{c.rationSettled()}
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		n := c.nodes[name]
		stamp, exists := stamps[name]
		if exists != (n.node != nil) || n.stamp < stamp {
			errs = append(errs, fmt.Errorf("the last change to %s has not been seen", name))
		} else if exists {
			errs = append(errs, c.standing.settled(n), c.sharedSettled(n), n.settled())
		}
	}
	return errors.Join(errs...)
}

func (n *nodeModel) settled() error {
	var errs []error
	for source, floor := range n.floors {
		errs = append(errs, source.settled(floor, n))
	}
	return errors.Join(errs...)
}

// Shows returns nil once the Node shows the source's latest accepted step.
func (c *Checker) Shows(node string, source *Source) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.model(node)
	return source.settled(n.floors[source], n)
}

// Has reports whether the latest version seen of the Node has the entry.
func (c *Checker) Has(node, key string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.model(node).entries.has(key)
}
