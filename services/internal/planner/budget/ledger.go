// Package budget caps how many Nodes each rule or sender holds at once. Only the
// leading watcher spends budgets, so workers need no shared counter.
package budget

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

// Store keeps the grants of one cluster for the next leader.
type Store interface {
	// Load reports lost if grants were outstanding and can no longer be read.
	Load(ctx context.Context) (grants []Grant, lost bool, err error)
	Save(ctx context.Context, grants []Grant) error
	// Epoch changes when what was saved may be gone.
	Epoch() uint64
}

// Grant lists the Nodes on which a write may be under way for one budget.
type Grant struct {
	Source plan.SourceID `json:"source"`
	Class  state.Class   `json:"class"`
	Nodes  []types.UID   `json:"nodes"`
}

// Options connect a Ledger to its surroundings.
type Options struct {
	// Store is nil for a Ledger that only simulates. It then decides at once, in the order of the calls to Admit.
	Store  Store
	States *source.NodeStates
	Clock  clock.WithTicker
	// Replan must not block.
	Replan func(node string, by plan.SourceID)
	// AllPlanned reports whether no bulk change is still being planned.
	AllPlanned func() bool
	// Stale reports whether writes to Nodes may be landing unseen.
	Stale func() bool
}

// Ledger counts what each source holds in one cluster.
type Ledger struct {
	Options
	// savedEpoch and savedAt are for Run alone.
	savedEpoch uint64
	savedAt    time.Time

	mu        sync.Mutex
	accounts  map[accountID]*account
	approvals map[string]*approval

	// wakeups is nil until Run begins.
	wakeups workqueue.TypedInterface[struct{}]
	loaded  bool
	// dirty means that the grants differ from those saved, and urgent that a Node waits for the saving.
	dirty, urgent bool
	// storeFailing means that the Store fails, though it can be reached.
	storeFailing bool
	// lostUntil is when writes under lost grants can no longer land.
	lostUntil time.Time
}

// counted is the Ledger's part of a Node's state, under its mutex: the version that the accounts reflect, or nil once forgotten.
type counted struct{ node *corev1.Node }

// New returns an empty Ledger. It must observe every Node before Admit or Run is called.
func New(options Options) *Ledger {
	return &Ledger{
		Options: options, loaded: options.Store == nil,
		accounts: map[accountID]*account{}, approvals: map[string]*approval{},
	}
}

func (l *Ledger) account(id accountID) *account {
	if l.accounts[id] == nil {
		l.accounts[id] = newAccount(id)
	}
	return l.accounts[id]
}

// node returns nil for a Node that is not counted.
func (l *Ledger) node(name string) *corev1.Node {
	if c := source.PeekState[counted](l.States.Get(name)); c != nil {
		return c.node
	}
	return nil
}

func (l *Ledger) nodes(yield func(*corev1.Node) bool) {
	for _, c := range source.AllStates[counted](l.States) {
		if c.node != nil && !yield(c.node) {
			return
		}
	}
}

// Observe takes each version of each Node in order, before that version is planned.
// record is nil unless the Node has a new, trusted one.
func (l *Ledger) Observe(nodeState *source.NodeState, node *corev1.Node, record *plan.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := source.StateOf[counted](nodeState)
	before := c.node
	c.node = node
	var holds map[accountID]bool
	if record != nil {
		holds = recordedAccounts(*record)
	}
	for id := range holds {
		a := l.account(id)
		l.dropGrant(a, node.Name)
		a.stopWaiting(node.Name)
		a.holders[node.Name] = true
	}
	for id, a := range l.accounts {
		if before != nil && a.selects(before.Labels) {
			a.base--
		}
		if a.selects(node.Labels) {
			a.base++
		}
		if record != nil && !holds[id] {
			delete(a.holders, node.Name)
		}
		l.grantFreeRoom(a)
	}
}

// Forget frees all that a Node held. It is called before the Node's state is dropped.
func (l *Ledger) Forget(nodeState *source.NodeState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := source.StateOf[counted](nodeState)
	node := c.node
	if c.node = nil; node == nil {
		return
	}
	for _, approval := range l.approvals {
		delete(approval.nodes, node.Name)
	}
	for _, a := range l.accounts {
		if a.selects(node.Labels) {
			a.base--
		}
		l.dropGrant(a, node.Name)
		a.stopWaiting(node.Name)
		delete(a.holders, node.Name)
		l.grantFreeRoom(a)
	}
}

func recordedAccounts(record plan.Record) map[accountID]bool {
	ids := map[accountID]bool{}
	for _, recorded := range record.Sources {
		_, drains := recorded.Entry(plan.DrainKey())
		for _, entry := range recorded.Entries {
			if id, counts := accountOf(recorded.SourceID, entry.Key, drains); counts {
				ids[id] = true
			}
		}
	}
	return ids
}

func (l *Ledger) dropGrant(a *account, node string) {
	if a.grants[node] != nil {
		delete(a.grants, node)
		l.dirty = true
	}
}

// grantFreeRoom gives free room to the Nodes that have waited longest, and closes an empty account.
func (l *Ledger) grantFreeRoom(a *account) {
	for len(a.waiting) > 0 && a.hasRoom() && l.blockedReason() == "" && l.loaded {
		node := a.queue.Front().Value.(string)
		a.dequeue(node)
		if g := a.grants[node]; g != nil {
			g.revoked = false
			l.Replan(node, a.id.owner)
			continue
		}
		a.grants[node] = &grant{usable: l.Store == nil}
		l.dirty, l.urgent = true, true
		l.wake()
	}
	if a.empty() {
		delete(l.accounts, a.id)
	}
}

// Holds lists the budgets that keep changes waiting.
func (l *Ledger) Holds() []state.Hold {
	l.mu.Lock()
	defer l.mu.Unlock()
	var holds []state.Hold
	for _, a := range l.accounts {
		if len(a.waiting) > 0 && !a.hasRoom() {
			holds = append(holds, a.hold())
		}
	}
	slices.SortFunc(holds, func(a, b state.Hold) int {
		return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(a.Source.String(), b.Source.String()))
	})
	return holds
}

// Use says how much of one budget is taken, and whether the Node is among that.
func (l *Ledger) Use(owner plan.SourceID, class state.Class, node string) (used int, includes bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.accounts[accountID{owner, class}]; a != nil {
		return a.used(), a.holders[node] || a.grants[node] != nil
	}
	return 0, false
}

// GrantsOut reports whether a write that a budget admitted may be under way.
func (l *Ledger) GrantsOut() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.grantCount() > 0 || !l.lostUntil.IsZero()
}

// Loaded reports whether the previous leader's grants are known.
func (l *Ledger) Loaded() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.loaded
}

func (l *Ledger) grantCount() (count int) {
	for _, a := range l.accounts {
		count += len(a.grants)
	}
	return count
}
