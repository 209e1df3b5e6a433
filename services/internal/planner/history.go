package planner

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// A deleted Node is remembered this long, to recognise its machine coming back.
const rememberDeparted = 24 * time.Hour

// history keeps what can only be learnt by seeing every version of a Node, in order.
type history struct {
	instance string

	mu       sync.Mutex
	nodes    map[string]seenNode
	departed map[string]departure
	sweptAt  time.Time
}

type seenNode struct {
	node       *corev1.Node
	joinedAt   time.Time
	planned    bool
	generation Generation
	// former is the machine that last had this name, unless the Node registered with other IDs.
	former machineIdentity
	// lastGoodRecord is the latest record that matched its seal.
	lastGoodRecord string
}

// Generation counts what has happened to a Node, apart from labelsync's own writes and timers.
type Generation struct {
	// Node counts others' changes to the Node, and Sources the changes to what may concern it.
	Node, Sources uint64
}

type departure struct {
	machine machineIdentity
	at      time.Time
}

func newHistory(instance string) *history {
	return &history{instance: instance, nodes: map[string]seenNode{}, departed: map[string]departure{}}
}

func (h *history) get(name string) (seenNode, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	seen, found := h.nodes[name]
	return seen, found
}

func (h *history) names() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Keys(h.nodes))
}

func (h *history) sourceChanged(names ...string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, name := range names {
		if seen, found := h.nodes[name]; found {
			seen.generation.Sources++
			h.nodes[name] = seen
		}
	}
}

// ownWrite goes by the seal, which a Node cannot change. A repair of drift leaves it as it is, and so passes for another's write.
func ownWrite(before, after *corev1.Node, instance string) bool {
	seal := plan.SealKey(instance).Name
	return before != nil && after != nil && before.UID == after.UID && before.Labels[seal] != after.Labels[seal]
}

func (h *history) markPlanned(node *corev1.Node) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if seen, found := h.nodes[node.Name]; found && seen.node.UID == node.UID {
		seen.planned = true
		h.nodes[node.Name] = seen
	}
}

// saw calls count, with the Node's record if that is new and trusted, before get can return this version.
func (h *history) saw(node *corev1.Node, initial bool, now time.Time, count func(*corev1.Node, *plan.Record)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	seen, known := h.nodes[node.Name]
	if !known || seen.node.UID != node.UID {
		former := h.departed[node.Name].machine
		if known {
			former = seen.identity()
		}
		delete(h.departed, node.Name)
		seen = seenNode{former: former.ifSameAs(node)}
		if !initial {
			seen.joinedAt = now
		}
	}
	var newRecord *plan.Record
	if text, _ := plan.Lookup(node, plan.RecordKey(h.instance)); text == seen.lastGoodRecord {
		seen.lastGoodRecord = text // frees the older copy
	} else if prior := plan.ReadRecord(node, h.instance, ""); prior.Trust == plan.Intact {
		seen.lastGoodRecord, newRecord = text, &prior.Record
	}
	if !ownWrite(seen.node, node, h.instance) {
		seen.generation.Node++
	}
	count(node, newRecord)
	seen.node = node
	h.nodes[node.Name] = seen
}

func (h *history) lost(node *corev1.Node, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := h.nodes[node.Name]
	last.node = node
	delete(h.nodes, node.Name)
	h.departed[node.Name] = departure{last.identity(), now}
	if now.Sub(h.sweptAt) > time.Hour {
		h.sweptAt = now
		maps.DeleteFunc(h.departed, func(_ string, d departure) bool { return now.Sub(d.at) > rememberDeparted })
	}
}
