package claimsource

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// provider serves one cluster. Its fields are guarded by the kind's mutex.
type provider struct {
	kind    *Kind
	cluster source.Cluster
	// byNode has an entry for each Node that was evaluated, and byClaim is its inverse.
	byNode  map[string]map[claim.ID]*interest
	byClaim map[claim.ID]map[string]*interest
	// guards say whether each sweep may end claims that only records know.
	guards map[claim.SweepID]error
	// sawAll means that byClaim is complete: every Node has been evaluated.
	sawAll bool
}

func newProvider(kind *Kind, cluster source.Cluster) *provider {
	return &provider{
		kind: kind, cluster: cluster, guards: map[claim.SweepID]error{},
		byNode: map[string]map[claim.ID]*interest{}, byClaim: map[claim.ID]map[string]*interest{},
	}
}

func (p *provider) Settled() bool {
	p.kind.mu.Lock()
	defer p.kind.mu.Unlock()
	return p.kind.settled
}

func (p *provider) Evaluate(_ context.Context, subject source.Subject, findings *source.Findings) {
	k := p.kind
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.options.ReadOnly && !k.current():
		findings.Notes = append(findings.Notes, plan.Note{
			Reason: plan.ReasonSourceUnknown, Source: plan.SourceID{Kind: plan.Sender}, Shared: true,
			Message: "NATS cannot be read, so claims that are not on Nodes yet are unknown",
		})
	case !k.loaded:
		findings.HoldGates(plan.SourceID{Kind: plan.Sender}, "claims have not been read from NATS yet")
	}

	interests := map[claim.ID]*interest{}
	for _, m := range p.meetings(subject) {
		answer, concerned := m.decide()
		if !concerned {
			continue
		}
		interests[m.id] = &answer.interest
		findings.Sources = append(findings.Sources, answer.source)
		if answer.note != (plan.Note{}) {
			findings.Notes = append(findings.Notes, answer.note)
		}
		if answer.source.Until.After(subject.Now) {
			findings.RecheckAt(answer.source.ID, answer.source.Until)
		}
	}
	for id := range interests {
		if stamp := k.stamps[id.Sender]; stamp != nil {
			findings.SetBudget(id.Source(), stamp.budget)
		}
	}
	p.file(subject.Node.Name, interests)
}

// NewlySelects implements source.Selective.
func (p *provider) NewlySelects(before, after *corev1.Node) (first plan.SourceID, found bool) {
	p.kind.mu.Lock()
	defer p.kind.mu.Unlock()
	for _, target := range targetsOf(p.cluster.Name, before) {
		for id, t := range p.kind.catalog.byTarget[target] {
			if t.selects(after) && !t.selects(before) && (!found || id.Source().Describe() < first.Describe()) {
				first, found = id.Source(), true
			}
		}
	}
	return first, found
}

// meetings pairs the Node with each claim that its record names or that may mean it.
func (p *provider) meetings(subject source.Subject) []*meeting {
	var meetings []*meeting
	byID := map[claim.ID]*meeting{}
	meet := func(id claim.ID) *meeting {
		if byID[id] == nil {
			byID[id] = &meeting{provider: p, Subject: subject, id: id, stored: p.kind.catalog.claims[id]}
			meetings = append(meetings, byID[id])
		}
		return byID[id]
	}
	for i, recorded := range subject.Record.Sources {
		if recorded.Kind == plan.Sender {
			meet(p.idOf(recorded.SourceID)).recorded = &subject.Record.Sources[i]
		}
	}
	for _, target := range targetsOf(p.cluster.Name, subject.Node) {
		for id, t := range p.kind.catalog.byTarget[target] {
			if !t.bySelector() || t.selects(subject.Node) {
				meet(id).named = true
			}
		}
	}
	slices.SortFunc(meetings, func(a, b *meeting) int {
		return strings.Compare(a.id.Sender+"/"+a.id.Name, b.id.Sender+"/"+b.id.Name)
	})
	return meetings
}

func (p *provider) idOf(id plan.SourceID) claim.ID {
	return claim.ID{Cluster: p.cluster.Name, Sender: id.Name, Name: id.Claim}
}

// file replaces a Node's interests. A verdict stands until the plan gives another.
func (p *provider) file(node string, interests map[claim.ID]*interest) {
	for id, old := range p.byNode[node] {
		if next := interests[id]; next != nil {
			if next.mark.Equal(old.mark) && next.role == old.role {
				next.verdict = old.verdict
			}
			continue
		}
		if delete(p.byClaim[id], node); len(p.byClaim[id]) == 0 {
			delete(p.byClaim, id)
		}
		p.kind.touch(id)
	}
	for id, i := range interests {
		if p.byClaim[id] == nil {
			p.byClaim[id] = map[string]*interest{}
		}
		p.byClaim[id][node] = i
	}
	p.byNode[node] = interests
}

// Planned implements source.Observer.
func (p *provider) Planned(in plan.Input, result plan.Plan) {
	p.kind.mu.Lock()
	defer p.kind.mu.Unlock()
	for id, i := range p.byNode[in.Node.Name] {
		if next := i.judge(id.Source(), in, result); next != i.verdict {
			i.verdict = next
			p.kind.touch(id)
		}
	}
}

// Gone implements source.Observer.
func (p *provider) Gone(node string) {
	p.kind.mu.Lock()
	defer p.kind.mu.Unlock()
	// A Node that took the name may have been evaluated already, and then waits for Planned.
	if _, exists := p.cluster.Nodes.Get(node); !exists {
		p.file(node, nil)
		delete(p.byNode, node)
	}
}

// knowsAll reports whether every Node has been evaluated, so that byClaim lists all that have a claim.
func (p *provider) knowsAll() bool {
	if !p.sawAll {
		for _, node := range p.cluster.Nodes.List() {
			if _, evaluated := p.byNode[node.Name]; !evaluated {
				return false
			}
		}
		p.sawAll = true
	}
	return true
}

// replanClaim plans the Nodes that had the claim, and those that it means now. t is nil for a deleted claim.
func (p *provider) replanClaim(id claim.ID, t *tracked) {
	var names []string
	for name := range p.byClaim[id] {
		names = append(names, name)
	}
	urgency := source.Urgent
	if t == nil || t.Value == nil || t.Value.Bulk || len(names) > 1 || t.hasClaim() && t.bySelector() {
		urgency = source.Bulk
	}
	if t.hasClaim() {
		for _, node := range t.named(p.cluster.Nodes) {
			names = append(names, node.Name)
		}
	}
	for _, name := range names {
		p.cluster.Replan.Node(name, id.Source(), urgency)
	}
}

func (p *provider) replanWhere(affected func(claim.ID, *interest) bool) {
	for id, interests := range p.byClaim {
		for name, i := range interests {
			if affected(id, i) {
				p.cluster.Replan.Node(name, id.Source(), source.Bulk)
			}
		}
	}
}
