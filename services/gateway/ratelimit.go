package gateway

import (
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"

	"github.com/labelsync/labelsync/services/internal/claim/sender"
)

const (
	// burstSeconds is how much of its rate a sender may use at once.
	burstSeconds = 5
	maxCallers   = 20_000
)

// callerLimiter holds one caller's rates. Each Node of an ownNodeOnly sender has its own.
type callerLimiter struct {
	requests *rate.Limiter
	// quotaAudits limits the audit events for requests past a quota, so that they push out nobody's history.
	quotaAudits *rate.Limiter
}

type limiterKey struct {
	sender, node string
	// rate is part of the key, so that a reloaded one starts with a full burst.
	rate int
}

type callerLimiters struct {
	mu    sync.Mutex
	cache *lru.Cache
}

func newCallerLimiters() *callerLimiters { return &callerLimiters{cache: lru.New(maxCallers)} }

func (l *callerLimiters) of(caller sender.Caller) *callerLimiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := limiterKey{sender: caller.Name, node: caller.Node, rate: caller.Rate}
	cached, _ := l.cache.Get(key)
	found, known := cached.(*callerLimiter)
	if !known {
		found = &callerLimiter{requests: rate.NewLimiter(rate.Limit(caller.Rate), burstSeconds*caller.Rate), quotaAudits: rate.NewLimiter(0.1, 5)}
		l.cache.Add(key, found)
	}
	return found
}
