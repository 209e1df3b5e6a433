package claims

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// withoutStore ends nothing: the store may hold a renewal. A command still shows what is in force.
func (c *claimOnNode) withoutStore() answer {
	if c.recorded != nil && c.provider.kind.options.ReadOnly && !claim.Passed(c.memo.Expires, c.Now) {
		return c.fromRecord()
	}
	a := c.unknown("claims cannot be read from NATS")
	// No verdict from now must pass for one on the version that is read later.
	a.binding.mark = time.Time{}
	a.note.Source = plan.SourceID{Kind: plan.Sender}
	if c.provider.kind.options.ReadOnly {
		a.note = plan.Note{}
	}
	return a
}

// fromRecord goes on with a claim that the store has lost.
func (c *claimOnNode) fromRecord() answer {
	a := c.rebuild()
	a.binding.role, a.binding.fromRecord = bystander, true
	return a
}

func (c *claimOnNode) rebuild() answer {
	if claim.Passed(c.memo.Expires, c.Now) || onlyLeaving(c.recorded) {
		return c.ended(c.memo.Cause)
	}
	a := c.begin(bystander)
	a.source.Cause, a.source.Until = c.memo.Cause, c.memo.Expires
	c.sender.mu.Lock()
	id, sweep, swept := c.sender.catalog.sweeps.Ending(c.id, c.Node.Name, claim.Order{At: c.memo.At})
	c.sender.mu.Unlock()
	if swept && c.current {
		err := c.provider.guard(c.sender, id, sweep)
		if err == nil {
			return c.ended(sweep.Cause)
		}
		a.note = plan.Note{Reason: plan.ReasonHeld, Source: a.source.ID.Owner(), Message: err.Error(), Shared: true}
	}
	selector, err := labels.Parse(c.memo.Selector)
	if err != nil {
		return c.unknown(err.Error())
	}
	within, err := labels.Parse(c.memo.Scope.NodeSelector)
	switch {
	case err != nil:
		return c.unknown(err.Error())
	case !within.Matches(labels.Set(c.Node.Labels)):
		a.source.Reason = outsideScope
	case !c.stillSelected(selector):
		return c.ended(c.memo.Cause)
	default:
		a.source.State, a.source.Priority, a.source.Adopt = plan.Active, c.recorded.Priority, c.recorded.Adopt
		a.source.Wants, a.source.Memo = recordedWants(c.recorded), c.memo.Encode()
	}
	return a
}

func recordedWants(recorded *plan.RecordedSource) []plan.Want {
	var wants []plan.Want
	for _, entry := range recorded.Entries {
		if !entry.Leaving {
			wants = append(wants, plan.Want{Entry: entry.Entry})
		}
	}
	return sortWants(wants)
}

// onlyLeaving means that the claim has let go of the Node, and its removals have had to wait.
func onlyLeaving(recorded *plan.RecordedSource) bool {
	return !slices.ContainsFunc(recorded.Entries, func(entry plan.RecordedEntry) bool { return !entry.Leaving })
}

// guard says why the sweep may not end the claims that only records know, which
// the gateway could not count. It reads every record, once for each inventory after a loss.
func (p *provider) guard(s *sender, id claim.SweepID, sweep claim.Sweep) error {
	p.mu.Lock()
	known, exists := p.guards[id]
	if !exists || known.sweep != sweep.Order {
		known = sweepGuard{sweep.Order, sync.OnceValue(func() error { return p.countForGuard(s, id, sweep) })}
		p.guards[id] = known
	}
	p.mu.Unlock()
	return known.err()
}

// sweepGuard is the answer of guard for one inventory.
type sweepGuard struct {
	sweep claim.Order
	err   func() error
}

func (p *provider) countForGuard(s *sender, sweepID claim.SweepID, sweep claim.Sweep) error {
	under, ending := map[claim.ID]bool{}, map[claim.ID]bool{}
	for _, node := range p.cluster.Nodes.List() {
		if sweepID.OwnNode != "" && sweepID.OwnNode != node.Name {
			continue
		}
		for _, recorded := range plan.ReadRecord(node, p.kind.options.Instance, "").Sources {
			if id := p.idOf(recorded.SourceID); recorded.Kind == plan.Sender && sweepID.Covers(id) && !onlyLeaving(&recorded) {
				under[id] = true
				if memo, err := claim.ReadMemo(recorded.Memo); err == nil && memo.At.Before(sweep.At) && s.claim(id) == nil {
					ending[id] = true
				}
			}
		}
	}
	return sweep.Guard(len(ending), len(under))
}
