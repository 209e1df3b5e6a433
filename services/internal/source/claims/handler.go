package claims

import (
	"errors"
	"time"

	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

// handler implements claimstore.Handler.
type handler struct{ *Kind }

func (h handler) Loaded(snapshot claimstore.Snapshot) {
	h.reading.Set(nil)
	if snapshot.WentBack {
		h.options.Log.Warn("the claim store went backwards, as after a restore; its claims add nothing to a Node until they are sent again or approved",
			"lostUpTo", snapshot.Restored)
	}
	catalogs := map[string]*catalog{}
	catalogOf := func(sender string) *catalog {
		if catalogs[sender] == nil {
			catalogs[sender] = newCatalog()
		}
		return catalogs[sender]
	}
	for id, progress := range snapshot.Progress {
		catalogOf(id.Sender).written[id] = progress
	}
	for _, stored := range snapshot.Sweeps {
		catalogOf(stored.ID.Sender).putSweep(stored)
	}
	now := time.Now()
	for _, stored := range snapshot.Claims {
		catalog, s := catalogOf(stored.ID.Sender), h.sender(stored.ID.Sender)
		c := catalog.compile(stored, snapshot.Restored, now)
		s.mu.Lock()
		catalog.put(c, s.catalog.claims[stored.ID])
		s.mu.Unlock()
		s.noteBudgetOf(stored.Value)
	}
	for name := range catalogs {
		h.sender(name)
	}
	senders := h.listSenders()
	for _, s := range senders {
		s.mu.Lock()
		s.catalog = catalogOf(s.name)
		s.mu.Unlock()
	}
	h.read.Store(&readState{epoch: snapshot.Epoch, restored: snapshot.Restored})
	for _, s := range senders {
		s.schedule(func(due *dueWork) { due.allStates = true })
	}
	for _, p := range h.listProviders() {
		p.forgetGuards()
		p.cluster.Replan.All()
	}
}

func (h handler) ClaimChanged(stored claimstore.StoredClaim) {
	s := h.sender(stored.ID.Sender)
	s.noteBudgetOf(stored.Value)
	s.update(stored, time.Now(), nil)
}

func (h handler) SweepChanged(stored claimstore.StoredSweep) {
	s := h.sender(stored.ID.Sender)
	s.mu.Lock()
	s.catalog.putSweep(stored)
	s.mu.Unlock()
	s.schedule(func(due *dueWork) { due.sweeps = true })
}

func (h handler) Lost(err error) {
	if !errors.Is(err, bus.ErrDisconnected) && h.options.Bus.Connected() == nil && !errors.Is(err, claimstore.ErrReconnected) {
		h.reading.Set(err)
	}
	if before := h.read.Swap(&readState{err: err}); before != nil && before.err == nil {
		for _, s := range h.listSenders() {
			s.replanWhere(anyNode)
		}
	}
}
