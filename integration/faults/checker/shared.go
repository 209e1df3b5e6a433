package checker

import (
	"fmt"
	"slices"
)

// sharer is a source that wants the shared taint wherever, and with whatever value, it wants its witness.
type sharer struct {
	source  *Source
	witness string
	rank    int
}

// Share declares that a source wants the shared taint along with the witness, one of
// its own keys that no rival touches. Of the sources on a Node, the lowest rank wins.
func (c *Checker) Share(source *Source, witness string, rank int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sharers = append(c.sharers, sharer{source, witness, rank})
	slices.SortStableFunc(c.sharers, func(a, b sharer) int { return a.rank - b.rank })
}

// sharersOn returns the winner first.
func (c *Checker) sharersOn(n *nodeModel) []sharer {
	return slices.DeleteFunc(slices.Clone(c.sharers), func(s sharer) bool {
		_, reaches := n.floors[s.source]
		return !reaches || !n.entries.has(s.witness)
	})
}

// checkShared lets the value of a winner that has gone stay, as the next one may be paused or unreadable.
func (c *Checker) checkShared(n *nodeModel, changed bool) error {
	key, sharers := c.standing.Shared, c.sharersOn(n)
	if changed && len(sharers) > 1 {
		c.counts.Shared++
	}
	value, present := n.entries[key]
	switch wanted := len(sharers) > 0; {
	case present && !wanted:
		return fmt.Errorf("%s: %s outlasts the last source that wanted it", Shared, key)
	case !present && wanted && (key == n.override.key || !changed && n.excused(key)):
		return nil
	case !present && wanted:
		return fmt.Errorf("%s: %s is missing, and %s wants it", Shared, key, sharers[0].source.name)
	case present && changed && value != n.entries[sharers[0].witness]:
		return fmt.Errorf("%s: %s was set to %s, and %s comes first with %s", Shared, key, value, sharers[0].source.name, n.entries[sharers[0].witness])
	}
	return nil
}

func (c *Checker) sharedSettled(n *nodeModel) error {
	sharers := c.sharersOn(n)
	// A claim from before a restore may be held.
	if len(sharers) == 0 || sharers[0].source.lost() {
		return nil
	}
	if has, wants := n.entries[c.standing.Shared], n.entries[sharers[0].witness]; has != wants {
		return fmt.Errorf("%s has %s=%s, and %s comes first with %s", n.name, c.standing.Shared, has, sharers[0].source.name, wants)
	}
	return nil
}
