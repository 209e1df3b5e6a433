// Package share divides the gateway's memory between senders and between connections.
package share

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/labelsync/labelsync/services/gateway/refusal"
)

const (
	// MaxWait is how long a request waits for room.
	MaxWait = 15 * time.Second
	// maxRequests of one sender may hold or wait for a pool.
	maxRequests = 2000
)

// Limits are in any one unit.
type Limits struct {
	// Total is for all senders together, and Share is the most of it that one gets.
	Total, Share int
	// Reserved is each sender's own, beside those: no other can keep it waiting for that much.
	Reserved int
}

// Pool is a resource that requests hold for a while. Those that have to wait get it in turn.
type Pool struct {
	what   string
	limits Limits
	total  *semaphore.Weighted

	mu      sync.Mutex
	senders map[string]*account
}

type account struct {
	reserved, share *semaphore.Weighted
	requests        int
}

// NewPool takes what a sender has too much of, for refusals.
func NewPool(what string, limits Limits) *Pool {
	return &Pool{what: what, limits: limits, total: semaphore.NewWeighted(int64(limits.Total)), senders: map[string]*account{}}
}

// Acquire waits for the amount, or for the sender's whole share if that is less.
// Its errors are refusals. release is never nil.
func (p *Pool) Acquire(ctx context.Context, sender string, amount int) (release func(), err error) {
	n := int64(min(amount, p.limits.Share))
	a, admitted := p.enter(sender)
	if admitted && a.reserved.TryAcquire(n) {
		return func() { a.reserved.Release(n); p.leave(sender) }, nil
	}
	ctx, cancel := context.WithTimeout(ctx, MaxWait)
	defer cancel()
	switch {
	case !admitted || a.share.Acquire(ctx, n) != nil:
		err = refusal.Unavailable("the sender is over its share of %s at once", p.what)
	case p.total.Acquire(ctx, n) != nil:
		a.share.Release(n)
		err = refusal.Unavailable("the gateway is at its limit of %s at once", p.what)
	default:
		return func() { p.total.Release(n); a.share.Release(n); p.leave(sender) }, nil
	}
	p.leave(sender)
	return func() {}, err
}

func (p *Pool) enter(sender string) (a *account, admitted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a = p.senders[sender]; a == nil {
		a = &account{reserved: semaphore.NewWeighted(int64(p.limits.Reserved)), share: semaphore.NewWeighted(int64(p.limits.Share))}
		p.senders[sender] = a
	}
	a.requests++
	return a, a.requests <= maxRequests
}

func (p *Pool) leave(sender string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.senders[sender].requests--; p.senders[sender].requests == 0 {
		delete(p.senders, sender)
	}
}
