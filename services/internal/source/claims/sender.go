package claims

import (
	"context"
	"iter"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// sender is all that the watcher keeps for one sender, in every cluster.
type sender struct {
	kind *Kind
	name string
	// states lists the claims whose stored progress may be wrong.
	states  workqueue.TypedRateLimitingInterface[claim.ID]
	writing *health.Check
	// wake says that due is not empty.
	wake chan struct{}

	// mu guards what follows, and the sender's bindings in each provider.
	mu      sync.Mutex
	catalog *catalog
	budget  *senderBudget
	due     dueWork
}

func newSender(kind *Kind, name string) *sender {
	const firstRetry, lastRetry = 250 * time.Millisecond, 10 * time.Second
	return &sender{
		kind: kind, name: name, catalog: newCatalog(), wake: make(chan struct{}, 1),
		states:  workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[claim.ID](firstRetry, lastRetry)),
		writing: health.NewCheck(kind.options.Log.With("sender", name), "storing the state of claims"),
	}
}

func (s *sender) start(ctx context.Context) {
	go s.runDueWork(ctx)
	if !s.kind.writes() {
		s.states.ShutDown()
		return
	}
	context.AfterFunc(ctx, s.states.ShutDown)
	go s.writeBack(ctx)
}

func (s *sender) id() plan.SourceID { return plan.SourceID{Kind: plan.Sender, Name: s.name} }

// update puts a version in the catalog. If expected is not nil, it does so only in its place.
func (s *sender) update(stored claimstore.StoredClaim, now time.Time, expected *storedClaim) {
	s.mu.Lock()
	catalog := s.catalog
	s.mu.Unlock()
	c := catalog.compile(stored, s.kind.read.Load().restored, now)

	s.mu.Lock()
	before := s.catalog.claims[c.ID]
	inVain := expected != nil && (before != expected || before.target == c.target)
	if !inVain {
		catalog.put(c, before)
	}
	s.mu.Unlock()
	if inVain {
		catalog.selectors.release(c.selector)
		return
	}
	if before != nil {
		catalog.selectors.release(before.selector)
	}
	s.states.Add(c.ID)
	if p := s.kind.provider(c.ID.Cluster); p != nil {
		s.replanClaim(p, before, c)
	}
}

// each yields a map that s.mu guards, and holds that for only one step at a time.
func each[K comparable, V any](s *sender, all func() map[K]V) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		s.mu.Lock()
		for key, value := range all() {
			s.mu.Unlock()
			if !yield(key, value) {
				return
			}
			s.mu.Lock()
		}
		s.mu.Unlock()
	}
}

func (s *sender) claims() iter.Seq2[claim.ID, *storedClaim] {
	return each(s, func() map[claim.ID]*storedClaim { return s.catalog.claims })
}

// claim is nil for one that the store lacks.
func (s *sender) claim(id claim.ID) *storedClaim {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.catalog.claims[id]
}

func (s *sender) snapshot() index {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.catalog.index.snapshot()
}

// superseded reports whether a later event than the stored one is known, from a Node's record or an inventory.
func (s *sender) superseded(c *storedClaim) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return c.outdated || s.catalog.sweptBy(c) != nil
}

func (s *sender) markOutdated(c *storedClaim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !c.outdated {
		c.outdated = true
		s.states.Add(c.ID)
	}
}

// firstMachine returns the providerID that a claim by name met first, which may be this one.
func (s *sender) firstMachine(c *storedClaim, providerID string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.machine == "" && providerID != "" {
		c.machine = providerID
		s.states.Add(c.ID)
	}
	return c.machine
}

func (s *sender) lastNode(c *storedClaim) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return c.lastNode
}

// setLastNode returns the name that it replaces, if that is another.
func (s *sender) setLastNode(c *storedClaim, node string) (replaced string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.lastNode == node || s.catalog.claims[c.ID] != c {
		return ""
	}
	s.catalog.index.remove(c)
	replaced, c.lastNode = c.lastNode, node
	s.catalog.index.add(c)
	s.states.Add(c.ID)
	return replaced
}
