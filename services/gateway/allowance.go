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

// allowance is one caller's rates. Each Node of an ownNodeOnly sender has its own.
type allowance struct {
	requests *rate.Limiter
	// quotaAudits rations the audit events for requests past a quota, so that they push out nobody's history.
	quotaAudits *rate.Limiter
}

type allowanceKey struct {
	sender, node string
	// rate is part of the key, so that a reloaded one starts with a full burst.
	rate int
}

type allowances struct {
	mu    sync.Mutex
	known *lru.Cache
}

func newAllowances() *allowances { return &allowances{known: lru.New(maxCallers)} }

func (a *allowances) of(caller sender.Caller) *allowance {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := allowanceKey{sender: caller.Name, node: caller.Node, rate: caller.Rate}
	cached, _ := a.known.Get(key)
	found, known := cached.(*allowance)
	if !known {
		found = &allowance{requests: rate.NewLimiter(rate.Limit(caller.Rate), burstSeconds*caller.Rate), quotaAudits: rate.NewLimiter(0.1, 5)}
		a.known.Add(key, found)
	}
	return found
}
