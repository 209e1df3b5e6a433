package rule

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/judge"
	"github.com/labelsync/labelsync/services/internal/source/rule/status"
)

// A deleted Node's latest Jobs are remembered this long, in case its machine registers again.
const rememberDeparted = 24 * time.Hour

// nodeState is what is kept for one Node name.
type nodeState struct {
	uid types.UID
	// clocks and evaluated need no lock: calls for one Node never overlap.
	clocks    judge.Clocks
	evaluated standing

	planned standing
	goneAt  time.Time
}

// standing is how each entry of a view stands on one Node.
type standing struct {
	view     *view
	marks    []status.Marks
	failures map[int]string
}

func newStanding(v *view) standing {
	return standing{view: v, marks: make([]status.Marks, len(v.entries))}
}

func (s *standing) judged(i int, outcome judge.Outcome) {
	s.marks[i] = status.Matched
	if outcome.Waiting {
		s.marks[i] |= status.Waiting
	}
	if outcome.Failure != "" {
		if s.failures == nil {
			s.failures = map[int]string{}
		}
		s.marks[i], s.failures[i] = s.marks[i]|status.Failing, outcome.Failure
	}
}

func (p *provider) stateOf(node *corev1.Node) *nodeState {
	p.mu.Lock()
	defer p.mu.Unlock()
	state := p.nodes[node.Name]
	if state == nil || state.uid != node.UID {
		state = &nodeState{uid: node.UID}
		p.nodes[node.Name] = state
	}
	state.goneAt = time.Time{}
	return state
}

func (p *provider) Planned(in plan.Input, result plan.Plan) {
	p.mu.Lock()
	state := p.nodes[in.Node.Name]
	p.mu.Unlock()
	if state == nil || state.evaluated.view == nil {
		return
	}
	next := state.evaluated
	state.evaluated = standing{}
	for _, note := range result.Notes {
		if i, listed := next.view.index[note.Source]; listed {
			next.marks[i] |= status.MarkFor(note.Reason)
		}
	}
	for _, recorded := range result.Record.Sources {
		if i, listed := next.view.index[recorded.SourceID]; listed && slices.ContainsFunc(recorded.Entries, func(e plan.RecordedEntry) bool { return e.Owned }) {
			next.marks[i] |= status.Owning
		}
	}
	after := in.Node
	if len(result.Changes) > 0 && len(next.view.gates.Entries) > 0 {
		after = result.After(in)
	}
	for i, entry := range next.view.entries {
		if entry.IsGate() && next.marks[i]&status.Matched != 0 && judge.Tainted(after, entry.Lifts) {
			next.marks[i] |= status.Waiting
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	last := state.planned
	state.planned = next
	if last.view != next.view || !slices.Equal(last.marks, next.marks) || !maps.Equal(last.failures, next.failures) {
		p.kind.status.Touch()
	}
}

func (p *provider) Gone(node string) {
	watches, now := p.currentView().watches, time.Now()
	successor, replaced := p.cluster.Nodes.Get(node)
	p.mu.Lock()
	defer p.mu.Unlock()
	// The Node that took the name may have been evaluated already.
	if state := p.nodes[node]; state != nil && (!replaced || successor.UID != state.uid) {
		p.nodes[node] = &nodeState{uid: state.uid, goneAt: now}
		p.kind.status.Touch()
	}
	if now.Sub(p.sweptAt) < time.Hour {
		return
	}
	p.sweptAt = now
	for name, state := range p.nodes {
		if !state.goneAt.IsZero() && now.Sub(state.goneAt) > rememberDeparted {
			delete(p.nodes, name)
			watches.Forget(name)
		}
	}
}

// count adds this cluster's Nodes to totals, and reports whether all were planned with the present rules.
func (p *provider) count(totals status.Totals) (complete bool) {
	current := p.currentView()
	if len(current.entries) == 0 {
		return true
	}
	nodes := p.cluster.Nodes.List()
	standings := make([]standing, len(nodes))
	p.mu.Lock()
	for i, node := range nodes {
		if state := p.nodes[node.Name]; state != nil {
			standings[i] = state.planned
		}
	}
	p.mu.Unlock()

	complete = current.watches.HasSynced()
	countsOf := map[*view][]*status.Counts{}
	for n, s := range standings {
		if complete = complete && s.view == current; s.view == nil {
			continue
		}
		counts, found := countsOf[s.view]
		if !found {
			for _, entry := range s.view.entries {
				counts = append(counts, totals.Of(entry.ID))
			}
			countsOf[s.view] = counts
		}
		for i, marks := range s.marks {
			counts[i].Add(marks)
		}
		for i, failure := range s.failures {
			counts[i].Fail(p.describe(nodes[n].Name), failure)
		}
	}
	return complete
}

func (p *provider) describe(node string) string {
	if p.cluster.Name == "" {
		return node
	}
	return node + " of Cluster " + p.cluster.Name
}
