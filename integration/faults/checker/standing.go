package checker

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Standing describes the rules that never change during a run.
type Standing struct {
	// Gates maps each startup taint to the condition that it waits for, if any.
	Gates map[string]corev1.NodeConditionType
	// BeforeGates is a label that every Machine has.
	BeforeGates string
	// Once is a taint that each Node object gets one time.
	Once string
	// Conditional is a taint that follows Condition.
	Conditional string
	Condition   corev1.NodeConditionType
	// Rationed is a taint that at most Budget Nodes may have.
	Rationed string
	Budget   int
	// Contested is an entry that a rule always wants, and that a rival keeps removing.
	Contested string
	// Lock is an entry that has admission refuse any change to the Sources' taints on its Node.
	Lock string
	// Shared is a taint that several sources want, each with a value of its own. See Checker.Share.
	Shared string
	Greedy Greedy
	Pool   Pool
}

// checkChange judges labelsync's change to a key that no Source has.
func (c *Checker) checkChange(n *nodeModel, key string) error {
	added := n.entries.has(key)
	condition, isGate := c.standing.Gates[key]
	switch {
	case isGate && added:
		return fmt.Errorf("%s: the startup taint %s came back", NeverBackwards, key)
	case isGate && condition != "" && !reports(n.node, condition):
		return fmt.Errorf("%s: %s was lifted without the condition %s", OnlyOurs, key, condition)
	case isGate && !n.entries.has(c.standing.BeforeGates):
		return fmt.Errorf("%s: %s was lifted without the Machine's labels", OneWrite, key)
	case key == c.standing.Once && (!added || n.hadOnce):
		return fmt.Errorf("%s: the once-only %s was removed or added again", OnlyOurs, key)
	case key == c.standing.Once:
		n.hadOnce = true
	case key == c.standing.Conditional && added != reports(n.node, c.standing.Condition):
		return fmt.Errorf("%s: %s went against the condition %s", NeverBackwards, key, c.standing.Condition)
	case key == c.standing.Rationed && added && len(c.rationed()) > c.standing.Budget:
		return fmt.Errorf("%s: %v have %s, over the limit of %d", WithinBudget, c.rationed(), key, c.standing.Budget)
	case key == c.standing.Contested && !added:
		return fmt.Errorf("%s: %s went, and its rule always wants it", UnknownIsNotEmpty, key)
	case key == c.standing.Contested:
		c.counts.Contested++
	case !isGate && key != c.standing.Conditional && key != c.standing.Rationed && !isBookkeeping(key):
		return fmt.Errorf("%s: labelsync changed the foreign %s (present now: %t)", OnlyOurs, key, added)
	}
	return nil
}

func (c *Checker) rationed() (names []string) {
	for name, n := range c.nodes {
		if n.node != nil && n.entries.has(c.standing.Rationed) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Ration says which Nodes the rationed taint is wanted on from now.
func (c *Checker) Ration(nodes []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.eligible = nodes
}

func (c *Checker) rationSettled() error {
	holders := c.rationed()
	outsider := slices.ContainsFunc(holders, func(name string) bool { return !slices.Contains(c.eligible, name) })
	if outsider || len(holders) != min(c.standing.Budget, len(c.eligible)) {
		return fmt.Errorf("%v have %s, which is wanted on %d of %v", holders, c.standing.Rationed, c.standing.Budget, c.eligible)
	}
	return nil
}

func (s Standing) settled(n *nodeModel) error {
	var errs []error
	for gate, condition := range s.Gates {
		if n.entries.has(gate) && (condition == "" || reports(n.node, condition)) {
			errs = append(errs, fmt.Errorf("%s still has %s", n.name, gate))
		}
	}
	if !n.hadOnce {
		errs = append(errs, fmt.Errorf("%s never got %s", n.name, s.Once))
	}
	if n.entries.has(s.Conditional) != reports(n.node, s.Condition) {
		errs = append(errs, fmt.Errorf("on %s, %s does not follow the condition %s", n.name, s.Conditional, s.Condition))
	}
	return errors.Join(errs...)
}
