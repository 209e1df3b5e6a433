package checker

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Greedy describes a sender that asks for more than fits. Which of its entries land is up to
// labelsync. Every other source on its Nodes is judged as if it were not there.
type Greedy struct {
	// Prefix begins each of its keys.
	Prefix string
	// Scope lists the Nodes in its nodeSelector.
	Scope []string
	// Looping is a Node that only its claims change, and on which they undo each other.
	Looping string
}

// crowd is how many of the greedy sender's entries show that it was served.
const crowd = 50

func (g Greedy) has(key string) bool {
	_, name, _ := strings.Cut(key, ":")
	return g.Prefix != "" && strings.HasPrefix(name, g.Prefix)
}

func (g Greedy) checkChange(n *nodeModel, key string) error {
	if !slices.Contains(g.Scope, n.name) {
		return fmt.Errorf("%s: %s is outside its sender's nodeSelector", WithinScope, key)
	}
	return nil
}

func (g Greedy) entriesOn(n *nodeModel) (count int) {
	for key := range n.entries {
		if n.node != nil && g.has(key) {
			count++
		}
	}
	return count
}

func (g Greedy) crowds(n *nodeModel) bool { return g.entriesOn(n) >= crowd }

// Crowded returns nil once the Node has many of the greedy sender's entries.
func (c *Checker) Crowded(node string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.model(node); !c.standing.Greedy.crowds(n) {
		return fmt.Errorf("%s has %d of the greedy sender's entries, want at least %d", node, c.standing.Greedy.entriesOn(n), crowd)
	}
	return nil
}

// Damped returns nil if the loop has cost no more writes than the docs allow one
// sender on one Node. That starts afresh in each of the leaders' terms.
func (c *Checker) Damped(terms int) error {
	const burst, perSecond = 60, 1
	// These are for the Machine's write, and for writes whose outcome was lost.
	const spare = 10
	c.mu.Lock()
	defer c.mu.Unlock()
	elapsed := time.Since(c.began)
	if most := max(terms, 1)*(burst+spare) + perSecond*int(elapsed.Seconds()); c.counts.Looped > most {
		return fmt.Errorf("%s: %s was written %d times in %s and %d terms, want at most %d",
			NoLoops, c.standing.Greedy.Looping, c.counts.Looped, elapsed.Round(time.Second), terms, most)
	}
	return nil
}

// Vacated returns nil once no Node has any of the greedy sender's entries.
func (c *Checker) Vacated() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.nodes {
		if count := c.standing.Greedy.entriesOn(n); count > 0 {
			return fmt.Errorf("%s has %d of the greedy sender's entries", n.name, count)
		}
	}
	return nil
}
