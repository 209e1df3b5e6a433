package claims

import (
	"errors"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/nats/kv"
)

// handler implements claimstore.Handler.
type handler struct{ *factory }

func (h handler) OnSynced(snapshot claimstore.Snapshot) {
	h.reading.Set(nil)
	if snapshot.WentBack {
		h.options.Log.Warn("the claim store went backwards, as after a restore; its claims add nothing to a Node until they are sent again or approved",
			"lostUpTo", snapshot.Restored)
	}
	catalogs := map[string]*catalog{}
	catalogOf := func(sender string) *catalog {
		if catalogs[sender] == nil {
			catalogs[sender] = newCatalog()
			h.sender(sender) // so that it is listed below
		}
		return catalogs[sender]
	}
	for id, progress := range snapshot.Progress {
		catalogOf(id.Sender).written[id] = progress
	}
	for _, stored := range snapshot.Inventories {
		catalogOf(stored.ID.Sender).putInventory(stored)
	}
	now := h.options.Clock.Now()
	for _, stored := range snapshot.Claims {
		catalog, s := catalogOf(stored.ID.Sender), h.sender(stored.ID.Sender)
		c := catalog.compile(stored, snapshot.Restored, now)
		s.mu.Lock()
		catalog.put(c, s.catalog.claims[stored.ID])
		s.mu.Unlock()
		s.noteBudgetOf(stored.Value)
	}
	senders := h.listSenders()
	for _, s := range senders {
		s.mu.Lock()
		s.catalog = catalogOf(s.name)
		s.mu.Unlock()
	}
	h.lastSync.Store(&syncState{epoch: snapshot.Epoch, restored: snapshot.Restored})
	for _, s := range senders {
		s.markDirty(func(dirty *dirtySet) { dirty.allProgress = true })
	}
	for _, p := range h.listProviders() {
		p.mu.Lock()
		clear(p.validations)
		p.mu.Unlock()
		p.cluster.Replan.All()
	}
}

func (h handler) OnClaim(stored claimstore.StoredClaim) {
	s := h.sender(stored.ID.Sender)
	s.noteBudgetOf(stored.Value)
	s.mu.Lock()
	s.arrivals.noteClaim(stored.Value, h.options.Clock.Now())
	s.mu.Unlock()
	s.update(stored, h.options.Clock.Now(), nil)
}

func (h handler) OnInventory(stored claimstore.StoredInventory) {
	s := h.sender(stored.ID.Sender)
	s.mu.Lock()
	s.catalog.putInventory(stored)
	s.mu.Unlock()
	s.markDirty(func(dirty *dirtySet) {
		dirty.inventories = true
		s.arrivals.noteInventory(stored.Value)
	})
}

// OnProgress gives a reader what only the leading watcher has seen: which machine and Node a claim matched.
func (h handler) OnProgress(id claim.ID, progress *claim.Progress) {
	s := h.sender(id.Sender)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catalog.setWritten(id, progress)
	if c := s.catalog.claims[id]; c != nil && progress != nil && (progress.ProviderID != c.providerID || progress.Node != c.lastNode) {
		s.catalog.put(c, nil)
	}
}

func (h handler) OnFailed(err error) {
	if !errors.Is(err, bus.ErrDisconnected) && h.options.Bus.Connected() == nil && !errors.Is(err, kv.ErrReconnected) {
		h.reading.Set(err)
	}
	if before := h.lastSync.Swap(&syncState{err: err}); before != nil && before.err == nil {
		for _, s := range h.listSenders() {
			s.replanWhere(func(nodeBindings) bool { return true })
		}
	}
}
