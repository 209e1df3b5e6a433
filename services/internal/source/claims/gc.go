package claims

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
)

const (
	gcEvery = time.Minute
	// The records of a cluster that is not served cannot be read, so its ended claims are kept longer.
	unservedRetention = 30 * claim.Retention
	// Deleting stops after this long, to leave the disk to new events, and goes on next time.
	gcFor = time.Second
)

func (s *sender) runGC(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, gcEvery, false, func(ctx context.Context) (bool, error) {
		now := s.factory.options.Clock.Now()
		s.recompile(now)
		if s.factory.writes() {
			s.factory.reportWrite(ctx, s.writing, s.collectGarbage(ctx, now))
		}
		return false, nil
	})
}

// recompile takes expired claims out of the index, and gives the room of their selectors to those that had none.
func (s *sender) recompile(now time.Time) {
	if !s.factory.synced() {
		return
	}
	var waiting []*storedClaim
	for _, c := range s.claims() {
		switch {
		case c.Value == nil || c.target.by == 0:
		case !c.live(now):
			s.update(c.StoredClaim, now, c)
		case c.target.by == overLimit:
			waiting = append(waiting, c)
		}
	}
	slices.SortFunc(waiting, compareRanks)
	for _, c := range waiting {
		s.update(c.StoredClaim, now, c)
	}
}

// collectGarbage deletes the claims and inventories that ended over a day ago, and that no record needs any more.
func (s *sender) collectGarbage(ctx context.Context, now time.Time) error {
	garbage := s.garbage(now)
	deadline := time.Now().Add(gcFor)
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	for _, ref := range garbage {
		if err := s.factory.writer.Rewrite(ctx, ref, nil); err != nil || time.Now().After(deadline) {
			return err
		}
	}
	return nil
}

func (s *sender) garbage(now time.Time) (refs []claimstore.Ref) {
	providers := s.factory.listProviders()
	if !s.factory.synced() || slices.ContainsFunc(providers, func(p *provider) bool { return !p.allEvaluated.Load() }) {
		return nil
	}
	for id, c := range s.claims() {
		p, retention := s.factory.provider(id.Cluster), claim.Retention
		if p == nil {
			retention = unservedRetention
		}
		if since := now.Add(-retention); c.Value != nil && claim.Passed(c.Value.Expires, since) && c.Value.Arrived.Before(since) &&
			(p == nil || p.allEvaluated.Load() && len(p.bindingsOf(s).nodesOf(id.Name)) == 0) {
			refs = append(refs, c.Ref)
		}
	}
	if len(providers) == 0 {
		return refs
	}
	recordOnly := s.recordOnly(providers)
	for id, stored := range iterLocked(s, func() map[claim.InventoryID]claimstore.StoredInventory { return s.catalog.storedInventories }) {
		if now.Sub(stored.Value.Arrived) > claim.Retention && !slices.ContainsFunc(recordOnly, id.Covers) {
			refs = append(refs, stored.Ref)
		}
	}
	return refs
}

// recordOnly lists the claims that a Node has and the store lacks.
func (s *sender) recordOnly(providers []*provider) (ids []claim.ID) {
	for _, p := range providers {
		bindings := p.bindingsOf(s)
		for name := range iterLocked(s, func() map[string]map[string]*binding { return bindings.byClaim }) {
			if id := bindings.idOf(name); s.claim(id) == nil {
				ids = append(ids, id)
			}
		}
	}
	return ids
}
