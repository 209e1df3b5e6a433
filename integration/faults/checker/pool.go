package checker

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Pool describes some Nodes, and the NodeBudgets over them. What a NodeBudget exempts must not happen
// there: they register before any source wants them, and nobody undoes, overrides or approves an entry.
// Nor may a Node become unavailable unless it is active, or that could follow an admission and precede its write.
type Pool struct {
	// Zones gives the domain of each Node.
	Zones map[string]string
	// Evicting is the NoExecute taint that, like the cordon, makes a Node active.
	Evicting                                    string
	MaxNodes, MaxUnavailablePercent, MaxDomains int
	// Paced is a taint that may begin on Rate Nodes of each zone, in a period that outlasts the run.
	Paced string
	Rate  int
	// Barred gives the limit that holds each of these taints throughout.
	Barred map[string]string
	// ForceAfter is that of each drain that has one.
	ForceAfter time.Duration
}

// poolModel judges the Nodes of a Pool, and their Pods.
type poolModel struct {
	Pool
	nodes   map[string]*poolNode
	sources []*Source
	drainModel
}

type poolNode struct {
	entries       Entries
	ready, active bool
	hadPaced      bool
	cordons       []cordon
}

func newPoolModel(pool Pool) *poolModel {
	p := &poolModel{Pool: pool, nodes: map[string]*poolNode{}, drainModel: drainModel{reported: map[string]bool{}}}
	for name := range pool.Zones {
		p.nodes[name] = &poolNode{}
	}
	return p
}

// PoolSource declares a source whose wishes have the cordon, the Pool's Evicting taint, Drain or Force.
func (c *Checker) PoolSource(name string) *Source {
	source := c.Source(name, nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pool.sources = append(c.pool.sources, source)
	return source
}

func (n *poolNode) unavailable() bool { return n.active || !n.ready || n.entries.has(Cordon) }

func (p *poolModel) disrupts(entries Entries) bool {
	return entries.has(Cordon) || entries.has(p.Evicting)
}

func (c *Checker) sawInPool(node *corev1.Node) {
	p, entries := c.pool, EntriesOf(node)
	n := p.nodes[node.Name]
	added := func(key string) bool { return n.entries != nil && !n.entries.has(key) && entries.has(key) }
	if !n.active && (added(Cordon) || added(p.Evicting)) {
		c.violate(node, p.checkRoom(node.Name))
		c.counts.Admitted++
		n.active = true
	}
	if !n.hadPaced && added(p.Paced) {
		if others := p.inZoneOf(node.Name, func(n *poolNode) bool { return n.hadPaced }); len(others) >= p.Rate {
			c.violate(node, fmt.Errorf("%s: rate is %d, and %v have had %s", WithinNodeBudget, p.Rate, others, p.Paced))
		}
		n.hadPaced = true
	}
	for key, limit := range p.Barred {
		if added(key) {
			c.violate(node, fmt.Errorf("%s: %s should hold %s", WithinNodeBudget, limit, key))
		}
	}
	p.noteCordon(n, node, added(Cordon))
	n.entries, n.ready = entries, reports(node, corev1.NodeReady)
	n.active = n.active && (p.disrupts(entries) || !n.ready)
}

func (p *poolModel) inZoneOf(node string, counts func(*poolNode) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.nodes)), func(name string) bool {
		return p.Zones[name] != p.Zones[node] || !counts(p.nodes[name])
	})
}

// checkRoom returns nil if the Node may become active now.
func (p *poolModel) checkRoom(node string) error {
	size := len(p.inZoneOf(node, func(*poolNode) bool { return true }))
	active, unavailable := p.inZoneOf(node, func(n *poolNode) bool { return n.active }), p.inZoneOf(node, (*poolNode).unavailable)
	otherZones := map[string]bool{}
	for name, n := range p.nodes {
		if n.active && p.Zones[name] != p.Zones[node] {
			otherZones[p.Zones[name]] = true
		}
	}
	switch maxUnavailable := (size*p.MaxUnavailablePercent + 99) / 100; {
	case len(active) >= p.MaxNodes:
		return fmt.Errorf("%s: maxNodes is %d, and %v are active", WithinNodeBudget, p.MaxNodes, active)
	case len(unavailable) >= maxUnavailable && !p.nodes[node].unavailable():
		return fmt.Errorf("%s: maxUnavailable is %d, and %v are unavailable", WithinNodeBudget, maxUnavailable, unavailable)
	case len(otherZones) >= p.MaxDomains:
		return fmt.Errorf("%s: maxDomains is %d, and Nodes are active in %v", WithinNodeBudget, p.MaxDomains, slices.Sorted(maps.Keys(otherZones)))
	}
	return nil
}

// PoolSettled returns nil once every Pod that went has been judged, only the Nodes that
// a source's latest wish names are active, and there is no room for the rest of those.
func (c *Checker) PoolSettled() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pool
	var errs []error
	for _, pod := range p.unjudged {
		errs = append(errs, fmt.Errorf("no version of a Node has followed the end of the Pod %s", pod.Name))
	}
	for _, name := range slices.Sorted(maps.Keys(p.nodes)) {
		wanted := slices.ContainsFunc(p.sources, func(s *Source) bool { return p.disrupts(s.steps[len(s.steps)-1].on(name)) })
		switch n := p.nodes[name]; {
		case n.active && !wanted:
			errs = append(errs, fmt.Errorf("%s is still active", name))
		case !n.active && wanted && p.checkRoom(name) == nil:
			errs = append(errs, fmt.Errorf("%s is held, and its NodeBudget has room", name))
		}
	}
	return errors.Join(errs...)
}

// Cordoned reports whether the latest version seen of a Node of the Pool is cordoned.
func (c *Checker) Cordoned(node string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pool.nodes[node].entries.has(Cordon)
}

// Paced returns nil once the paced taint has used up the rate of the Node's zone.
func (c *Checker) Paced(node string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if had := c.pool.inZoneOf(node, func(n *poolNode) bool { return n.hadPaced }); len(had) < c.pool.Rate {
		return fmt.Errorf("only %v have had %s", had, c.pool.Paced)
	}
	return nil
}
