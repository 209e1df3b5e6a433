package claims

import (
	"context"
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
)

const (
	tidyEvery = time.Minute
	// The records of a cluster that is not served cannot be read, so its ended claims are kept longer.
	unservedMemory = 30 * claim.Memory
	// Deleting stops after this long, to leave the disk to new events, and goes on next time.
	tidyFor = time.Second
)

// recompile takes expired claims out of the index, and gives the room of their selectors to those that had none.
func (s *sender) recompile(now time.Time) {
	if !s.kind.current() {
		return
	}
	var waiting []*storedClaim
	for _, c := range s.claims() {
		switch {
		case c.Value == nil || c.target.kind == 0:
		case !c.live(now):
			s.update(c.StoredClaim, now, c)
		case c.target.kind == overLimit:
			waiting = append(waiting, c)
		}
	}
	slices.SortFunc(waiting, compareRanks)
	for _, c := range waiting {
		s.update(c.StoredClaim, now, c)
	}
}

// tidy deletes the claims and sweeps that ended over a day ago, and that no record needs any more.
func (s *sender) tidy(ctx context.Context, now time.Time) error {
	claims, sweeps := s.outlived(now)
	deadline := time.Now().Add(tidyFor)
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := deleteAll(ctx, s.kind.writer, claims, deadline); err != nil {
		return err
	}
	return deleteAll(ctx, s.kind.writer, sweeps, deadline)
}

func deleteAll[K comparable, V any](ctx context.Context, writer claimstore.Writer, all []claimstore.Stored[K, V], deadline time.Time) error {
	for _, stored := range all {
		if time.Now().After(deadline) {
			break
		}
		if err := claimstore.Rewrite(ctx, writer, stored, nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) outlived(now time.Time) (claims []claimstore.StoredClaim, sweeps []claimstore.StoredSweep) {
	providers := s.kind.listProviders()
	if !s.kind.current() || slices.ContainsFunc(providers, func(p *provider) bool { return !p.synced.Load() }) {
		return nil, nil
	}
	for id, c := range s.claims() {
		p, memory := s.kind.provider(id.Cluster), claim.Memory
		if p == nil {
			memory = unservedMemory
		}
		if since := now.Add(-memory); c.Value != nil && claim.Passed(c.Value.Expires, since) && c.Value.Arrived.Before(since) &&
			(p == nil || p.synced.Load() && len(p.bindingsOf(s).nodesOf(id.Name)) == 0) {
			claims = append(claims, c.StoredClaim)
		}
	}
	if len(providers) == 0 {
		return claims, nil
	}
	recordOnly := s.recordOnly(providers)
	for id, stored := range each(s, func() map[claim.SweepID]claimstore.StoredSweep { return s.catalog.storedSweeps }) {
		if now.Sub(stored.Value.Arrived) > claim.Memory && !slices.ContainsFunc(recordOnly, id.Covers) {
			sweeps = append(sweeps, stored)
		}
	}
	return claims, sweeps
}

// recordOnly lists the claims that a Node has and the store lacks.
func (s *sender) recordOnly(providers []*provider) (ids []claim.ID) {
	for _, p := range providers {
		bindings := p.bindingsOf(s)
		for name := range each(s, func() map[string]map[string]*binding { return bindings.byClaim }) {
			if id := bindings.idOf(name); s.claim(id) == nil {
				ids = append(ids, id)
			}
		}
	}
	return ids
}
