package claims

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
)

const (
	// Changes that come within this time of a write share the next one.
	gatherFor = 5 * time.Millisecond
	// A round takes claims until it has this many, or has worked for this long.
	claimsPerRound = 500
	roundLasts     = 20 * time.Millisecond
)

// writeBack stores the states of the sender's claims, away from planning and from other senders.
func (s *sender) writeBack(ctx context.Context) {
	for {
		id, shutDown := s.states.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		r := newRound(s, time.Now())
		r.add(id)
		for taken := 1; taken < claimsPerRound && s.states.Len() > 0 && time.Since(r.now) < roundLasts; taken++ {
			id, _ = s.states.Get()
			r.add(id)
		}
		// Only the computing counts: the time of the writes is NATS's.
		worked := time.Since(r.now)
		if len(r.progress)+len(r.late) > 0 {
			s.kind.reportWrite(ctx, s.writing, r.write(ctx))
		}
		rest(ctx, time.Now().Add(-worked), gatherFor)
	}
}

// round is one batch of writes.
type round struct {
	sender   *sender
	now      time.Time
	progress map[claim.ID]*claim.Progress
	// late are the claims that arrived after an inventory had left them out, with their releases.
	// Those that arrived after a later event that the store has lost have none, and are deleted.
	late map[*storedClaim]*claim.Version

	nodes    map[*provider][]*corev1.Node
	selected map[selection][]*corev1.Node
}

// selection is what decides which Nodes a claim by selector picks.
type selection struct {
	provider        *provider
	selector, scope *selector
}

func newRound(s *sender, now time.Time) *round {
	return &round{
		sender: s, now: now, progress: map[claim.ID]*claim.Progress{}, late: map[*storedClaim]*claim.Version{},
		nodes: map[*provider][]*corev1.Node{}, selected: map[selection][]*corev1.Node{},
	}
}

// add drops a claim that cannot be worked out before the store is read or the provider has synced, after which all are.
func (r *round) add(id claim.ID) {
	s := r.sender
	s.states.Done(id)
	p := s.kind.provider(id.Cluster)
	if !s.kind.current() || p != nil && !p.synced.Load() {
		s.states.Forget(id)
		return
	}
	s.mu.Lock()
	c := s.catalog.claims[id]
	written, hasWritten := s.catalog.written[id]
	sweep, outdated := s.catalog.sweptBy(c), c != nil && c.outdated
	s.mu.Unlock()
	switch {
	case sweep != nil:
		release := sweep.Release(c.Value.Scope)
		release.Earlier = c.Value.Earlier
		r.late[c] = &release
	case outdated:
		r.late[c] = nil
	case c == nil && hasWritten:
		r.progress[id] = nil
	case c == nil || c.Value == nil || p == nil:
		s.states.Forget(id)
	default:
		progress, known := p.bindingsOf(s).progress(c, r.picked(p, c), r.now)
		switch {
		case !known:
			// A Node's plan tells the claims in it, but not those that it leaves out.
			s.states.AddRateLimited(id)
		case sameProgress(progress, written):
			s.states.Forget(id)
			// An earlier answer in this round is out of date.
			delete(r.progress, id)
		default:
			r.progress[id] = &progress
		}
	}
}

func (r *round) picked(p *provider, c *storedClaim) []*corev1.Node {
	if !c.live(r.now) {
		return nil
	}
	if c.target.kind != bySelector {
		return c.nodes(p.cluster.Nodes)
	}
	key := selection{p, c.selector, c.scope}
	if _, known := r.selected[key]; !known {
		if r.nodes[p] == nil {
			r.nodes[p] = p.cluster.Nodes.List()
		}
		r.selected[key] = c.selected(r.nodes[p])
	}
	return r.selected[key]
}

func (r *round) write(ctx context.Context) error {
	s := r.sender
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := s.kind.writer.PutProgress(ctx, r.progress)
	for c, release := range r.late {
		err = errors.Join(err, claimstore.Rewrite(ctx, s.kind.writer, c.StoredClaim, release))
	}
	done := s.states.Forget
	if err != nil {
		done = s.states.AddRateLimited
	}
	for c := range r.late {
		done(c.ID)
	}
	for id, progress := range r.progress {
		s.mu.Lock()
		switch {
		case err != nil:
			// The write may have landed, so the next one must not be skipped as a repeat.
			s.catalog.written[id] = claim.Progress{}
		case progress == nil:
			delete(s.catalog.written, id)
		default:
			s.catalog.written[id] = *progress
		}
		s.mu.Unlock()
		done(id)
	}
	return err
}
