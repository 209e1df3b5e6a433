// Package ownpods keeps labelsync from evicting itself. With its Pods or its NATS quorum gone, nothing would take the taint off again.
package ownpods

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner/budget"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

// Scope picks labelsync's own Pods. With no Selector, nothing is guarded.
type Scope struct{ Namespace, Selector string }

// Guard serves one cluster.
type Guard struct {
	states *source.NodeStates
	replan func(node string, by plan.SourceID)

	mu sync.Mutex
	// pods lists them, and is nil if there is no Scope.
	pods func() []*corev1.Pod
	// cache is behind pods.
	cache *kube.Cache[*corev1.Pod]
	// held has the message for each source that waits, by Node.
	held      map[string]map[plan.SourceID]string
	approvals map[string]state.Approval
}

// node is the Guard's part of a Node's state, under its lock.
type node struct {
	*corev1.Node
	// drains are those of the record.
	drains []plan.Entry
	// admitted are the entries that a write made at that version may add, until it has been unwanted for long enough.
	admitted      []plan.Entry
	version       string
	unwantedSince time.Time
}

// New returns a Guard that holds nothing until Start. replan must not block.
func New(states *source.NodeStates, replan func(node string, by plan.SourceID)) *Guard {
	return &Guard{states: states, replan: replan, held: map[string]map[plan.SourceID]string{}, approvals: map[string]state.Approval{}}
}

// Start watches the Pods until ctx ends.
func (g *Guard) Start(ctx context.Context, client corev1client.PodsGetter, scope Scope) {
	if scope.Selector == "" {
		return
	}
	known := podSet{}
	list, watch := kube.ListWatch(client.Pods(scope.Namespace), metav1.ListOptions{LabelSelector: scope.Selector})
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cache = kube.StartCache(ctx, kube.CacheOptions[*corev1.Pod, *corev1.Pod]{
		What: "labelsync's own Pods", Example: &corev1.Pod{}, List: list, Watch: watch,
		Trim: func(pod *corev1.Pod) *corev1.Pod { return pod },
		OnChange: func(before, after *corev1.Pod, _ bool) {
			g.mu.Lock()
			defer g.mu.Unlock()
			known.set(before, after, time.Now())
			g.replanHeld()
		},
	})
	g.pods = func() []*corev1.Pod { return known.list(time.Now()) }
}

// HasSynced reports whether the first read has succeeded or failed.
func (g *Guard) HasSynced() bool { return g.cache == nil || g.cache.HasSynced() }

// Problems say when the Guard goes by Pods that may have changed.
func (g *Guard) Problems() []health.Problem {
	if g.cache == nil || g.cache.Err() == nil {
		return nil
	}
	return []health.Problem{{Reason: health.ReasonCheckFailing, Message: "labelsync might evict itself: " + g.cache.Err().Error()}}
}

func (g *Guard) replanHeld() {
	for name, sources := range g.held {
		for id := range sources {
			g.replan(name, id)
		}
	}
}

// Observe takes each version of each Node in order. record is nil unless the Node has a new, trusted one.
func (g *Guard) Observe(nodeState *source.NodeState, version *corev1.Node, record *plan.Record) {
	g.mu.Lock()
	defer g.mu.Unlock()
	n := source.StateOf[node](nodeState)
	if n.Node = version; record != nil {
		n.drains = nil
		for _, recorded := range record.Sources {
			if entry, _ := recorded.Entry(plan.DrainKey()); entry.Owned {
				n.drains = append(n.drains, entry.Entry)
			}
		}
	}
	if g.pods != nil {
		g.replanHeld()
	}
}

// Forget is called before the Node's state is dropped.
func (g *Guard) Forget(nodeState *source.NodeState) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if n := source.StateOf[node](nodeState); n.Node != nil {
		delete(g.held, n.Name)
		g.spendApprovals(n.Name, func(plan.SourceID) bool { return true })
		*n = node{}
	}
}

// with returns the cluster once the named Node has those entries, in place of the ones admitted there.
func (g *Guard) with(name string, entries []plan.Entry) cluster {
	hostOf := func(n *node) host {
		switch {
		case n == nil || n.Node == nil:
			return host{}
		case n.Name == name:
			return host{n.Node, slices.Concat(n.drains, entries)}
		}
		return host{n.Node, slices.Concat(n.drains, n.admitted)}
	}
	return cluster{
		host: func(name string) host { return hostOf(source.PeekState[node](g.states.Get(name))) },
		hosts: func(yield func(host) bool) {
			for _, n := range source.AllStates[node](g.states) {
				if n.Node != nil && !yield(hostOf(n)) {
					return
				}
			}
		},
	}
}

// KeepHolding holds again what Admit has held, if it would still do harm. It comes before the budgets, so that such a change takes no room in them.
func (g *Guard) KeepHolding(subject source.Subject, findings *source.Findings, facts budget.NodeFacts) {
	g.mu.Lock()
	defer g.mu.Unlock()
	name := subject.Node.Name
	held := g.held[name]
	if !subject.Peek {
		delete(g.held, name)
	}
	for i, s := range findings.Sources {
		switch message, was := held[health.Owner(s.ID)]; {
		case !was:
		case subject.Peek:
			if slices.ContainsFunc(newEntries(subject, s), func(entry plan.Entry) bool { return entry.Key.Evicts() }) {
				holdWith(subject, &findings.Sources[i], message, plan.Key.Evicts)
			}
		case g.guards(subject, s, facts):
			g.hold(subject, &findings.Sources[i], nil)
		}
	}
}

// Admit holds a source's new taints, cordon and drain on a Ready Node if labelsync could not work with them.
func (g *Guard) Admit(subject source.Subject, findings *source.Findings, facts budget.NodeFacts) {
	g.mu.Lock()
	defer g.mu.Unlock()
	n, name := source.PeekState[node](subject.State), subject.Node.Name
	if g.pods == nil || subject.Peek || n == nil || n.Node == nil {
		return
	}
	var admitted []plan.Entry
	asking, heldBefore := sets.New[plan.SourceID](), len(g.held[name])
	for i, s := range findings.Sources {
		if len(newEntries(subject, s)) == 0 {
			continue
		}
		if asking.Insert(health.Owner(s.ID)); g.guards(subject, s, facts) {
			g.hold(subject, &findings.Sources[i], admitted)
		}
		admitted = append(admitted, newEntries(subject, findings.Sources[i])...)
	}
	if len(g.held[name]) > heldBefore && len(admitted) == 0 {
		g.replan(name, plan.SourceID{}) // to give its room in the budgets back
	}
	findings.RecheckAt(plan.SourceID{}, g.reserve(n, subject, admitted, facts))
	g.spendApprovals(name, func(id plan.SourceID) bool { return !asking.Has(id) && budget.Answered(findings, id) })
}

func (g *Guard) guards(subject source.Subject, s plan.Source, facts budget.NodeFacts) bool {
	return g.pods != nil && plan.Ready(subject.Node) && !facts.Joining && !budget.Uninitialized(subject.Node) && !g.approved(health.Owner(s.ID), subject.Node.Name)
}

// holdWith also holds the source's new labels and annotations, which may start work that needs the Node empty.
func holdWith(subject source.Subject, s *plan.Source, message string, picks func(plan.Key) bool) {
	before := *s
	recorded, _ := subject.Record.Source(s.ID)
	s.Hold(message, func(want plan.Want) bool {
		if want.Key.Kind.Schedules() {
			return picks(want.Key) && isNew(subject, before, want)
		}
		entry, _ := recorded.Entry(want.Key)
		return before.Enforces(want) && entry.Entry != want.Entry
	})
}

// hold tries without what evicts first. A cordon alone does harm only if it takes the last Node from a Pod that is being moved.
func (g *Guard) hold(subject source.Subject, s *plan.Source, admitted []plan.Entry) {
	name, group := subject.Node.Name, health.Owner(s.ID)
	drains := slices.ContainsFunc(s.Wants, func(want plan.Want) bool { return want.Key == plan.DrainKey() })
	evicts := func(key plan.Key) bool { return key.Evicts() || drains && key == plan.CordonKey() }
	for _, picks := range []func(plan.Key) bool{evicts, func(plan.Key) bool { return true }} {
		component := harmed(g.pods(), g.with(name, admitted), g.with(name, slices.Concat(admitted, newEntries(subject, *s))))
		if component == "" {
			return
		}
		message := fmt.Sprintf("labelsync would be left with too few %s Pods, and could not undo this; it goes ahead once they can run elsewhere, or on: labelsync approve %s", component, group)
		holdWith(subject, s, message, picks)
		if g.held[name] == nil {
			g.held[name] = map[plan.SourceID]string{}
		}
		g.held[name][group] = message
	}
}

// reserve keeps entries that are no longer wanted for as long as their write may land, and returns when to ask again.
func (g *Guard) reserve(n *node, subject source.Subject, admitted []plan.Entry, facts budget.NodeFacts) time.Time {
	if len(admitted) > 0 {
		n.admitted, n.version, n.unwantedSince = admitted, subject.Node.ResourceVersion, time.Time{}
		return time.Time{}
	}
	if len(n.admitted) == 0 {
		return time.Time{}
	}
	if n.unwantedSince.IsZero() || facts.Superseded {
		n.unwantedSince = subject.Now
	}
	if expiry := n.unwantedSince.Add(budget.WriteLifetime); n.version == n.ResourceVersion && subject.Now.Before(expiry) {
		return expiry
	}
	n.admitted = nil
	g.replanHeld()
	return time.Time{}
}

func newEntries(subject source.Subject, s plan.Source) (entries []plan.Entry) {
	for _, want := range s.Wants {
		if isNew(subject, s, want) {
			entries = append(entries, want.Entry)
		}
	}
	return entries
}

// isNew includes the repair of drift: a taint that someone has taken off by hand may be how labelsync came back.
func isNew(subject source.Subject, s plan.Source, want plan.Want) bool {
	_, paused := subject.Node.Labels[plan.PausedLabel]
	if paused || !want.Key.Kind.Schedules() || want.Key.Effect == corev1.TaintEffectPreferNoSchedule || !s.Enforces(want) {
		return false
	}
	if slices.ContainsFunc(subject.Record.Overrides, func(o plan.Override) bool { return o.KeepsOff(want.Key) && subject.Now.Before(o.Until) }) {
		return false
	}
	if want.Key == plan.DrainKey() {
		recorded, _ := subject.Record.Source(s.ID)
		entry, _ := recorded.Entry(want.Key)
		// New terms may reach Pods that the old ones spared.
		return !entry.Owned || entry.Finished.IsZero() && entry.Value != want.Value
	}
	value, present := plan.Lookup(subject.Node, want.Key)
	return !present || value != want.Value
}
