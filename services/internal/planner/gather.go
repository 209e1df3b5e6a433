package planner

import (
	"context"
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// Gathered is all that is known about one Node at one time.
type Gathered struct {
	Input plan.Input
	// State is that of the Node object in Input.
	State *source.NodeState
	// Notes are the providers' own, which no plan repeats.
	Notes []plan.Note
	// Rechecks say when each source's answer changes by time alone.
	Rechecks   map[plan.SourceID]time.Time
	Generation Generation
	// Undecided means that a policy is about to answer. Nothing may be written until the Node is gathered again.
	Undecided bool
	// Provisional means that a read under way will replace the answer. It is safe to act on.
	Provisional bool
}

// Gather asks every provider about the Node, and applies the policies. It must not be called concurrently for one name.
func (c *Cluster) Gather(ctx context.Context, name string, now time.Time) (gathered Gathered, exists bool) {
	state, seen := c.tracker.get(name)
	if seen.node == nil {
		return Gathered{}, false
	}
	gathered = c.gather(ctx, seen, source.Subject{State: state, Now: now})
	// A gated Node is still joining while a source's entries may be missing from its plan.
	gated := func(gate plan.Gate) bool { return !gate.DryRun && plan.Tainted(seen.node, gate.Taint) }
	joined := seen.joining && (len(gathered.Input.GateHolds) == 0 || !slices.ContainsFunc(gathered.Input.Gates, gated))
	c.tracker.planned(state, seen, joined)
	return gathered, true
}

// Peek answers as the first Gather of a cluster that has just been opened would, and changes no later answer.
// It may be called concurrently, on a ReadOnly planner whose Target has no Grants.
func (c *Cluster) Peek(ctx context.Context, name string, now time.Time) (gathered Gathered, exists bool) {
	_, seen := c.tracker.get(name)
	if seen.node == nil {
		return Gathered{}, false
	}
	fresh := history{node: seen.node, lastGoodRecord: seen.lastGoodRecord}
	return c.gather(ctx, fresh, source.Subject{State: &source.NodeState{}, Now: now, Peek: true}), true
}

// gather fills in the rest of subject from seen.
func (c *Cluster) gather(ctx context.Context, seen history, subject source.Subject) Gathered {
	prior := plan.ReadRecord(seen.node, c.sources.instance, seen.lastGoodRecord)
	subject.Node, subject.Record, subject.Transitions = seen.node, prior.Record, seen.transitions
	subject.JoinedAt, subject.Reregistered, subject.NamedSince = seen.joinedAt, seen.reregistered(), seen.namedSince()
	var findings source.Findings
	for _, provider := range c.providers {
		provider.Evaluate(ctx, subject, &findings)
	}
	node, undecided := nodeInfo{Subject: subject, instance: c.sources.instance, prior: prior, joining: seen.joining}, false
	for _, policy := range c.policies {
		undecided = policy.apply(node, &findings) || undecided
	}
	return Gathered{
		Input: node.input(&findings), State: subject.State, Notes: findings.Notes, Rechecks: findings.Rechecks,
		Generation: seen.generation, Undecided: undecided, Provisional: findings.Provisional,
	}
}
