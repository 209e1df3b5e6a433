package claims

import (
	"cmp"
	"context"
	"iter"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/workqueue"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// sender is all that the watcher keeps for one sender, in every cluster.
type sender struct {
	factory *factory
	name    string
	// progressQueue has the claims whose stored progress may be wrong.
	progressQueue workqueue.TypedRateLimitingInterface[claim.ID]
	writing       *health.Check
	// dirtyQueue has its one key while dirty is not empty.
	dirtyQueue *workqueue.Typed[struct{}]

	// mu guards what follows, and the sender's bindings in each provider.
	mu       sync.Mutex
	catalog  *catalog
	budget   senderBudget
	dirty    dirtySet
	arrivals arrivals
}

func newSender(f *factory, name string) *sender {
	const firstRetry, lastRetry = 250 * time.Millisecond, 10 * time.Second
	return &sender{
		factory: f, name: name, catalog: newCatalog(),
		dirty: newDirtySet(), dirtyQueue: workqueue.NewTyped[struct{}](),
		progressQueue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[claim.ID](firstRetry, lastRetry)),
		writing:       health.NewCheck(f.options.Log.With("sender", name), "storing the state of claims"),
	}
}

func (s *sender) start(ctx context.Context) {
	context.AfterFunc(ctx, s.dirtyQueue.ShutDown)
	go s.runReplanner(ctx)
	go s.runGC(ctx)
	if !s.factory.writes() {
		s.progressQueue.ShutDown()
		return
	}
	context.AfterFunc(ctx, s.progressQueue.ShutDown)
	go s.runProgressWriter(ctx)
}

func (s *sender) id() plan.SourceID { return plan.SourceID{Kind: plan.Sender, Name: s.name} }

// update puts a version in the catalog. If expected is not nil, it does so only in its place.
func (s *sender) update(stored claimstore.StoredClaim, now time.Time, expected *storedClaim) {
	s.mu.Lock()
	catalog := s.catalog
	s.mu.Unlock()
	c := catalog.compile(stored, s.factory.lastSync.Load().restored, now)

	s.mu.Lock()
	before := s.catalog.claims[c.ID]
	skip := expected != nil && (before != expected || before.target == c.target)
	if !skip {
		catalog.put(c, before)
	}
	s.mu.Unlock()
	if skip {
		catalog.selectors.release(c.selector)
		return
	}
	if before != nil {
		catalog.selectors.release(before.selector)
	}
	s.progressQueue.Add(c.ID)
	if p := s.factory.provider(c.ID.Cluster); p != nil {
		s.replanClaim(p, before, c)
	}
}

// iterLocked yields a map that s.mu guards, and holds that for only one step at a time.
func iterLocked[K comparable, V any](s *sender, all func() map[K]V) iter.Seq2[K, V] {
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
	return iterLocked(s, func() map[claim.ID]*storedClaim { return s.catalog.claims })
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
	return c.outdated || s.catalog.supersededBy(c) != nil
}

func (s *sender) markOutdated(c *storedClaim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !c.outdated {
		c.outdated = true
		s.progressQueue.Add(c.ID)
	}
}

// firstProviderID returns the first that a claim by name matched, which may be this one. A peek does not count as a match.
func (s *sender) firstProviderID(c *storedClaim, providerID string, peek bool) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.providerID == "" && providerID != "" && !peek {
		c.providerID = providerID
		s.progressQueue.Add(c.ID)
	}
	return cmp.Or(c.providerID, providerID)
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
	s.progressQueue.Add(c.ID)
	return replaced
}

// senderBudget is a sender's budget as its latest event stated it. The watcher does not read the senders file.
type senderBudget struct {
	known  bool
	at     time.Time
	scope  claim.Scope
	budget plan.Budget
}

func (s *sender) noteBudgetOf(version *claim.Version) {
	if version != nil && !version.ByHand {
		s.noteBudget(&s.budget, version.Generation(), version.Scope)
	}
}

// noteBudget updates b, which is the sender's own or a Peek's copy.
func (s *sender) noteBudget(b *senderBudget, at time.Time, scope claim.Scope) {
	scope.OwnNode = ""
	s.mu.Lock()
	defer s.mu.Unlock()
	if b.known && !at.After(b.at) {
		return
	}
	if b.known && reflect.DeepEqual(b.scope, scope) {
		b.at = at
		return
	}
	selector, err := labels.Parse(scope.NodeSelector)
	var budget plan.Budget
	if err == nil {
		budget, err = plan.ParseBudget(plan.Sender, scope.Budget, selector)
	}
	if err != nil {
		s.factory.options.Log.Warn("a claim states a budget that cannot be read; the last one that could stays in force", "sender", s.name, "error", err)
		return
	}
	if *b = (senderBudget{true, at, scope, budget}); b == &s.budget {
		s.dirty.budget = true
		s.signal()
	}
}
