package budget

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

const (
	tick = time.Second
	// A bulk change that is still being planned after this long no longer keeps its Nodes out of the queue.
	maxBulkWait  = 5 * time.Second
	bulkPoll     = 5 * time.Millisecond
	storeRetry   = tick / 4
	storeTimeout = 5 * time.Second
	// This many fit in one NATS message.
	maxGrants = 20_000
)

// ErrUnreachable is a Store's error while no work can be queued either. It holds nothing.
var ErrUnreachable = errors.New("the store of grants cannot be reached")

// blockedReason says why no room can be given now, whatever the budgets are.
func (l *Ledger) blockedReason() string {
	switch {
	case l.storeFailing:
		return "room in the budget cannot be recorded in NATS; the watcher's log says why"
	case !l.lostUntil.IsZero():
		return "NATS lost track of the writes under way; the budget is counted again once they are over"
	case l.Store != nil && l.grantCount() >= maxGrants:
		return "too many admitted changes are still to be written"
	}
	return ""
}

// wake needs mu.
func (l *Ledger) wake() {
	if l.wakeups != nil {
		l.wakeups.Add(struct{}{})
	}
}

// Run keeps the Store current until ctx ends. A grant is usable only once it is
// stored, so that a new leader counts the writes that the old one began.
func (l *Ledger) Run(ctx context.Context) {
	wakeups := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[struct{}]{Clock: l.Clock})
	context.AfterFunc(ctx, wakeups.ShutDown)
	l.mu.Lock()
	l.wakeups = wakeups
	l.wake()
	l.mu.Unlock()
	for {
		wakeup, _ := wakeups.Get()
		if ctx.Err() != nil {
			return
		}
		next := tick
		if l.enqueueAllPending() {
			next = bulkPoll
		}
		if l.sync(ctx) != nil {
			// Wake-ups wait too, or each waiting Node would try the failing Store again.
			next = 0
			select {
			case <-ctx.Done():
			case <-l.Clock.After(storeRetry):
			}
		}
		wakeups.AddAfter(wakeup, next)
		wakeups.Done(wakeup)
	}
}

// sync loads the grants once, and then saves them when that is due.
func (l *Ledger) sync(ctx context.Context) (err error) {
	if epoch := l.Store.Epoch(); !l.Loaded() {
		err = l.load(ctx)
		l.savedEpoch = epoch
	} else if l.due(epoch != l.savedEpoch, l.Clock.Since(l.savedAt) >= tick) {
		if err = l.save(ctx); err == nil {
			l.savedEpoch, l.savedAt = epoch, l.Clock.Now()
		}
	}
	l.setStoreFailing(err != nil && !errors.Is(err, ErrUnreachable))
	return err
}

// enqueueAllPending reports whether some Nodes still wait for a bulk change to be planned.
func (l *Ledger) enqueueAllPending() (waiting bool) {
	allPlanned := l.AllPlanned()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.lostUntil.IsZero() && l.Clock.Now().After(l.lostUntil) {
		l.lostUntil = time.Time{}
		l.replanWaiting()
	}
	for _, a := range l.accounts {
		if len(a.pending) > 0 && !allPlanned && l.Clock.Since(a.pendingSince) < maxBulkWait {
			waiting = true
			continue
		}
		queued := a.enqueuePending()
		l.grantFreeRoom(a)
		for _, node := range queued {
			if a.grants[node] == nil {
				l.Replan(node, a.id.owner)
			}
		}
	}
	return waiting
}

// due lets dropped grants wait for a tick: a stale one only withholds room.
func (l *Ledger) due(newEpoch, ticked bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return newEpoch || l.urgent || l.storeFailing || l.dirty && ticked
}

func (l *Ledger) setStoreFailing(storeFailing bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.storeFailing != storeFailing {
		l.storeFailing = storeFailing
		l.replanWaiting()
	}
}

// replanWaiting follows a change in what keeps Nodes waiting.
func (l *Ledger) replanWaiting() {
	for _, a := range l.accounts {
		l.grantFreeRoom(a)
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
				a.grants[name] = &grant{usable: true, usedAtVersion: l.node(name).ResourceVersion}
			}
		}
	}
	if lost {
		l.lostUntil = l.Clock.Now().Add(WriteLifetime)
	}
	l.loaded, l.dirty = true, len(grants) > 0
	l.replanWaiting()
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
		if id.class == state.Restore {
			continue // it takes no room, and in a backup it would stand for an approval after the next restore
		}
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
