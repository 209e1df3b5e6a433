package claims

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/source"
)

const (
	// After a batch the sender's next waits this long for each claim in it, so that a burst plans each Node only a few times.
	pausePerClaim = 10 * time.Millisecond
	longestPause  = time.Second
	// Past this many terms in one batch, planning every Node is cheaper than finding those that match.
	mostTermsToMatch = claim.MaxTargetBytes / 2
)

// dueWork grows with the number of Nodes or claims. So it is done in batches, by the sender's own goroutine.
type dueWork struct {
	// claims have changed, and may concern many Nodes.
	claims sets.Set[claim.ID]
	// overflow means that a claim which may have been left out of a plan has changed.
	overflow       bool
	budget, sweeps bool
	// allStates means that any claim's progress may be wrong.
	allStates bool
}

func (s *sender) schedule(add func(*dueWork)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	add(&s.due)
	s.signal()
}

func (s *sender) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *sender) runDueWork(ctx context.Context) {
	tidy := time.NewTicker(tidyEvery)
	defer tidy.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-tidy.C:
			s.recompile(now)
			if s.kind.writes() {
				// A write may take long, and replans must not wait for it.
				go func() { s.kind.reportWrite(ctx, s.writing, s.tidy(ctx, now)) }()
			}
		case <-s.wake:
			began := time.Now()
			s.mu.Lock()
			due := s.due
			s.due = dueWork{}
			s.mu.Unlock()
			s.do(due)
			rest(ctx, began, time.Duration(len(due.claims))*pausePerClaim)
		}
	}
}

// rest keeps a goroutine that has worked since began to a third of a core, or pauses for atLeast.
func rest(ctx context.Context, began time.Time, atLeast time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(min(max(atLeast, 2*time.Since(began)), longestPause)):
	}
}

func (s *sender) do(due dueWork) {
	byCluster := map[string][]claim.ID{}
	for id := range due.claims {
		byCluster[id.Cluster] = append(byCluster[id.Cluster], id)
	}
	for cluster, ids := range byCluster {
		if p := s.kind.provider(cluster); p != nil {
			s.replanBatch(p, ids)
		}
	}
	if due.budget || due.overflow || due.sweeps {
		s.replanWhere(func(node nodeBindings) bool {
			return due.budget || due.overflow && node.overflows || due.sweeps && hasRecordOnly(node)
		})
	}
	if due.sweeps || due.allStates {
		for id, c := range s.claims() {
			if due.allStates || s.superseded(c) {
				s.states.Add(id)
			}
		}
	}
	if due.allStates {
		for id := range each(s, func() map[claim.ID]claim.Progress { return s.catalog.written }) {
			if s.claim(id) == nil {
				s.states.Add(id)
			}
		}
	}
}

// replanClaim plans the Nodes that had the claim, and those that it means now. before may be nil.
func (s *sender) replanClaim(p *provider, before, c *storedClaim) {
	bindings := p.bindingsOf(s)
	s.mu.Lock()
	many := len(bindings.byClaim[c.ID.Name]) > 1 || c.target.kind == bySelector
	if many {
		if s.due.claims == nil {
			s.due.claims = sets.New[claim.ID]()
		}
		s.due.claims.Insert(c.ID)
	}
	if s.due.overflow = s.due.overflow || before != nil && bindings.overflowing > 0; many || s.due.overflow {
		s.signal()
	}
	s.mu.Unlock()
	switch {
	case before != nil && before.target.kind == unreadable:
		// It has held every gate.
		p.cluster.Replan.All()
	case !many:
		s.replan(p, c, bindings.nodesOf(c.ID.Name), c.nodes(p.cluster.Nodes))
	}
}

// replan is urgent for a claim that came alone, and is on one Node or moves from one to another.
func (s *sender) replan(p *provider, c *storedClaim, had []string, picked []*corev1.Node) {
	urgency := source.Urgent
	if len(had) > 1 || len(picked) > 1 || c.Value != nil && c.Value.Bulk {
		urgency = source.Bulk
	}
	names := sets.New(had...)
	for _, node := range picked {
		names.Insert(node.Name)
	}
	for _, name := range sets.List(names) {
		p.cluster.Replan.Node(name, c.ID.Source(), urgency)
	}
}

func (s *sender) replanBatch(p *provider, ids []claim.ID) {
	// Each claim costs about as much as this many terms, whatever its selector.
	const termsPerClaim = 32
	claims, terms := make([]*storedClaim, len(ids)), -termsPerClaim
	for i, id := range ids {
		if claims[i] = s.claim(id); claims[i] == nil {
			claims[i] = &storedClaim{}
			claims[i].ID = id
		}
		if terms += termsPerClaim; claims[i].selector != nil {
			terms += claims[i].selector.terms
		}
	}
	nodes := p.cluster.Nodes.List()
	if terms > mostTermsToMatch {
		for _, node := range nodes {
			p.cluster.Replan.Node(node.Name, s.id(), source.Bulk)
		}
		return
	}
	for _, c := range claims {
		s.replan(p, c, p.bindingsOf(s).nodesOf(c.ID.Name), c.nodes(listed{p.cluster.Nodes, nodes}))
	}
}

// listed lists the Nodes once for many claims.
type listed struct {
	source.Nodes
	all []*corev1.Node
}

func (l listed) List() []*corev1.Node { return l.all }

// replanWhere plans, in bulk, some of the Nodes on which the sender has claims.
func (s *sender) replanWhere(affected func(nodeBindings) bool) {
	for _, p := range s.kind.listProviders() {
		bindings := p.bindingsOf(s)
		s.mu.Lock()
		byNode := maps.Clone(bindings.byNode)
		s.mu.Unlock()
		for _, name := range slices.Sorted(maps.Keys(byNode)) {
			if affected(byNode[name]) {
				p.cluster.Replan.Node(name, s.id(), source.Bulk)
			}
		}
	}
}

func anyNode(nodeBindings) bool { return true }

func hasRecordOnly(node nodeBindings) bool {
	for _, b := range node.claims {
		if b.fromRecord {
			return true
		}
	}
	return false
}
