package budget

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/services/internal/plan"
)

const (
	tick = time.Second
	// A bulk change that is still being planned after this long no longer keeps its Nodes out of line.
	longestSweep = 5 * time.Second
	sweepPoll    = 5 * time.Millisecond
	storeTimeout = 5 * time.Second
	// This many fit in one NATS message.
	maxGrants = 20_000
)

// ErrUnreachable is a Store's error while no work can be queued either. It holds nothing.
var ErrUnreachable = errors.New("the store of grants cannot be reached")

// obstacle says why no room can be given now, whatever the budgets are.
func (l *Ledger) obstacle() string {
	switch {
	case l.troubled:
		return "room in the budget cannot be recorded in NATS; the watcher's log says why"
	case !l.quietUntil.IsZero():
		return "NATS lost track of the writes under way; the budget is counted again once they are over"
	case l.Store != nil && l.grantCount() >= maxGrants:
		return "too many admitted changes are still to be written"
	}
	return ""
}

func (l *Ledger) wake() {
	select {
	case l.kick <- struct{}{}:
	default:
	}
}

// Run keeps the Store current until ctx ends. A grant is usable only once it is
// stored, so that a new leader counts the writes that the old one began.
func (l *Ledger) Run(ctx context.Context) {
	var savedEpoch uint64
	var savedAt time.Time
	for ctx.Err() == nil {
		wait := tick
		if l.lineUpAll() {
			wait = sweepPoll
		}
		var err error
		if epoch := l.Store.Epoch(); !l.Loaded() {
			err = l.load(ctx)
			savedEpoch = epoch
		} else if l.due(epoch != savedEpoch, l.Clock.Since(savedAt) >= tick) {
			if err = l.save(ctx); err == nil {
				savedEpoch, savedAt = epoch, l.Clock.Now()
			}
		}
		l.setTrouble(err != nil && !errors.Is(err, ErrUnreachable))
		kick := l.kick
		if err != nil {
			kick, wait = nil, tick/4
		}
		select {
		case <-ctx.Done():
		case <-kick:
		case <-l.Clock.After(wait):
		}
	}
}

// lineUpAll reports whether some Nodes still wait for a sweep to end.
func (l *Ledger) lineUpAll() (sweeping bool) {
	swept := l.AllPlanned()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.quietUntil.IsZero() && l.Clock.Now().After(l.quietUntil) {
		l.quietUntil = time.Time{}
		l.replanUnsettled()
	}
	for _, a := range l.accounts {
		if len(a.asking) > 0 && !swept && l.Clock.Since(a.askingSince) < longestSweep {
			sweeping = true
			continue
		}
		lined := a.lineUp()
		l.settle(a)
		for _, node := range lined {
			if a.grants[node] == nil {
				l.Replan(node, a.id.owner)
			}
		}
	}
	return sweeping
}

// due lets dropped grants wait for a tick: a stale one only withholds room.
func (l *Ledger) due(newEpoch, ticked bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return newEpoch || l.urgent || l.troubled || l.dirty && ticked
}

func (l *Ledger) setTrouble(troubled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.troubled != troubled {
		l.troubled = troubled
		l.replanUnsettled()
	}
}

// replanUnsettled follows a change in what keeps Nodes waiting.
func (l *Ledger) replanUnsettled() {
	for _, a := range l.accounts {
		l.settle(a)
		for node := range a.waiting {
			l.Replan(node, a.id.owner)
		}
		for node := range a.grants {
			l.Replan(node, a.id.owner)
		}
	}
}

func (l *Ledger) load(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	grants, lost, err := l.Store.Load(ctx)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	names := map[types.UID]string{}
	for node := range l.nodes {
		names[node.UID] = node.Name
	}
	for _, stored := range grants {
		a := l.account(accountID{stored.Source, stored.Class})
		for _, uid := range stored.Nodes {
			if name, exists := names[uid]; exists && !a.holders[name] && a.grants[name] == nil {
				a.stopWaiting(name)
				a.grants[name] = &grant{usable: true, exposedAt: l.node(name).ResourceVersion}
			}
		}
	}
	if lost {
		l.quietUntil = l.Clock.Now().Add(writeLifetime)
	}
	l.loaded, l.dirty = true, len(grants) > 0
	l.replanUnsettled()
	return nil
}

func (l *Ledger) save(ctx context.Context) error {
	l.mu.Lock()
	var grants []Grant
	type waiter struct {
		node  string
		owner plan.SourceID
	}
	awaited := map[*grant]waiter{}
	for id, a := range l.accounts {
		stored := Grant{Source: id.owner, Class: id.class}
		for name, g := range a.grants {
			if stored.Nodes = append(stored.Nodes, l.node(name).UID); !g.usable {
				awaited[g] = waiter{name, id.owner}
			}
		}
		if len(stored.Nodes) > 0 {
			grants = append(grants, stored)
		}
	}
	l.dirty, l.urgent = false, false
	l.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err := l.Store.Save(ctx, grants)

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.urgent = true
		return err
	}
	for g, w := range awaited {
		g.usable = true
		l.Replan(w.node, w.owner)
	}
	return nil
}
