package claims

import (
	"maps"
	"slices"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
)

// role is what a Node is to the stored version of a claim.
type role uint8

const (
	roleTarget role = iota
	// roleLeaving Nodes have the claim, and are to lose it.
	roleLeaving
	// roleOtherMachine is a Node with the right name or address, and the wrong machine.
	roleOtherMachine
	// roleUnrelated Nodes have a claim of that name which the stored version does not speak for.
	roleUnrelated
)

// binding is a claim that is in a Node's plan.
type binding struct {
	// generation is that of the stored version when the Node was evaluated.
	generation time.Time
	// state is empty until the Node is planned, unless it is fixed: it then does not depend on the plan.
	state      nodeProgress
	fixed      bool
	role       role
	fromRecord bool
	// recordedAddress is that of the claim in the Node's record.
	recordedAddress claim.Address
}

func (b *binding) setFixed(state api.ClaimState, reason string) {
	b.state, b.fixed = nodeProgress{state: state, reason: reason}, true
}

// nodeBindings are one sender's on one Node. The share bounds their number.
type nodeBindings struct {
	// claims is by name. The map does not change once it is in the index.
	claims map[string]*binding
	// hasFromRecord means that one of them is known only from the Node's record.
	hasFromRecord bool
	// waitsForRecords means that one of them is not matched until every Node has been evaluated.
	waitsForRecords bool
	// overflows means that every other claim up to revision that picks a Node with these labels was left out.
	overflows bool
	revision  uint64
	labels    map[string]string
}

// bindingIndex holds one sender's bindings in one cluster, under the sender's mutex. It is no
// part of a source.NodeState, which is gone by the time that its Node must leave byClaim.
type bindingIndex struct {
	sender  *sender
	cluster string
	byNode  map[string]nodeBindings
	byClaim map[string]map[string]*binding
	// overflowing counts the Nodes that overflow.
	overflowing int
}

func (x *bindingIndex) idOf(name string) claim.ID {
	return claim.ID{Cluster: x.cluster, Sender: x.sender.name, Name: name}
}

// replace needs the sender's mutex. A state stands until the plan gives another.
func (x *bindingIndex) replace(node string, next nodeBindings) (before nodeBindings) {
	before = x.byNode[node]
	for name := range before.claims {
		if next.claims[name] == nil {
			if delete(x.byClaim[name], node); len(x.byClaim[name]) == 0 {
				delete(x.byClaim, name)
			}
			x.sender.progressQueue.Add(x.idOf(name))
		}
	}
	for name, b := range next.claims {
		old := before.claims[name]
		same := old != nil && old.generation.Equal(b.generation) && old.role == b.role && old.fixed == b.fixed
		if same && !b.fixed {
			b.state = old.state
		} else if b.fixed && (!same || old.state != b.state) {
			x.sender.progressQueue.Add(x.idOf(name))
		}
		if x.byClaim[name] == nil {
			x.byClaim[name] = map[string]*binding{}
		}
		x.byClaim[name][node] = b
	}
	if x.byNode[node] = next; len(next.claims) == 0 && !next.overflows {
		delete(x.byNode, node)
	}

	if before.overflows {
		x.overflowing--
	}
	if next.overflows {
		x.overflowing++
	}
	// The claims that are left out have no binding to tell them.
	if before.overflows != next.overflows {
		x.sender.dirty.allProgress = true
		x.sender.signal()
	} else if changed := changedKeys(before.labels, next.labels); len(changed) > 0 {
		x.sender.dirty.labels.Insert(changed...)
		x.sender.signal()
	}
	return before
}

func changedKeys(before, after map[string]string) (keys []string) {
	for key, was := range before {
		if is, found := after[key]; !found || is != was {
			keys = append(keys, key)
		}
	}
	for key := range after {
		if _, found := before[key]; !found {
			keys = append(keys, key)
		}
	}
	return keys
}

// planned takes the sender's mutex. Only the Node's own planner changes its bindings.
func (x *bindingIndex) planned(node string, view func() *planView) {
	s := x.sender
	s.mu.Lock()
	claims := x.byNode[node].claims
	s.mu.Unlock()
	for name, b := range claims {
		if b.fixed {
			continue
		}
		if next := view().stateOf(x.idOf(name).Source()); next != b.state {
			s.mu.Lock()
			b.state = next
			s.mu.Unlock()
			s.progressQueue.Add(x.idOf(name))
		}
	}
}

// nodesOf takes the sender's mutex.
func (x *bindingIndex) nodesOf(name string) []string {
	x.sender.mu.Lock()
	defer x.sender.mu.Unlock()
	return slices.Collect(maps.Keys(x.byClaim[name]))
}
