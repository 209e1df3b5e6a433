package budget

import (
	"container/list"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

// accountID is one budget of one rule, gate or sender.
type accountID struct {
	owner plan.SourceID
	class state.Class
}

// ClassOf returns which of the source's budgets the entry counts against, if any.
func ClassOf(s plan.Source, key plan.Key) (state.Class, bool) {
	drains := key == plan.CordonKey() && slices.ContainsFunc(s.Wants, func(want plan.Want) bool { return want.Key == plan.DrainKey() })
	if id, counts := accountOf(s.ID, key, drains); counts {
		return id.class, true
	}
	return "", false
}

// accountOf counts the cordon of a source that drains as part of the drain.
func accountOf(id plan.SourceID, key plan.Key, drains bool) (accountID, bool) {
	switch {
	case id.Kind.Traits().Unbudgeted, drains && key == plan.CordonKey():
		return accountID{}, false
	case key.Evicts():
		return accountID{id.Owner(), state.Evict}, true
	default:
		return accountID{id.Owner(), state.Fence}, key.Effect == corev1.TaintEffectNoSchedule || key.Kind == plan.Cordon
	}
}

// account follows each Node from pending, through waiting and a grant, to holding.
// It is in one of these at a time, except that a Node with a revoked grant waits too.
type account struct {
	id accountID
	// limit is zero until a source has stated it, so nothing is granted.
	limit    plan.Limit
	selector labels.Selector
	// base counts the Nodes that match selector.
	base int

	// pending Nodes have not been put in the queue yet.
	pending      map[string]bool
	pendingSince time.Time
	// queue has the names of the waiting Nodes, oldest first.
	queue   list.List
	waiting map[string]*list.Element
	grants  map[string]*grant
	// holders have the entry in their record.
	holders map[string]bool
}

// grant is room given to a Node whose record does not show it yet.
type grant struct {
	// usable means that the grant is stored, or needs no room.
	usable bool
	// usedAtVersion is the version of the Node at which a write may be under way.
	usedAtVersion string
	unwantedSince time.Time
	approval      string
	// exempt grants need no room. A revoked one counts only until a write made under it can no longer land.
	exempt, revoked bool
}

func newAccount(id accountID) *account {
	return &account{id: id, pending: map[string]bool{}, waiting: map[string]*list.Element{}, grants: map[string]*grant{}, holders: map[string]bool{}}
}

func (a *account) empty() bool {
	return len(a.pending)+len(a.waiting)+len(a.grants)+len(a.holders) == 0
}

func (a *account) used() int { return len(a.holders) + len(a.grants) }

func (a *account) allowed() int { return a.limit.Of(a.base) }

func (a *account) hasRoom() bool { return a.limit.Unlimited || a.used() < a.allowed() }

// overLimit reports whether more is held or about to be written than the budget allows now.
func (a *account) overLimit() bool {
	if a.limit.Unlimited || a.used() <= a.allowed() {
		return false
	}
	inForce := len(a.holders)
	for _, g := range a.grants {
		if !g.revoked {
			inForce++
		}
	}
	return inForce > a.allowed()
}

func (a *account) selects(nodeLabels map[string]string) bool {
	return a.selector != nil && a.selector.Matches(labels.Set(nodeLabels))
}

func (a *account) stopWaiting(node string) {
	delete(a.pending, node)
	a.dequeue(node)
}

// enqueuePending orders Nodes that asked together by name, so that `plan` can predict which get room.
func (a *account) enqueuePending() (nodes []string) {
	nodes = slices.Sorted(maps.Keys(a.pending))
	clear(a.pending)
	for _, node := range nodes {
		a.enqueue(node)
	}
	return nodes
}

// enqueue puts the Node last, even if it is waiting already.
func (a *account) enqueue(node string) {
	a.dequeue(node)
	a.waiting[node] = a.queue.PushBack(node)
}

func (a *account) dequeue(node string) {
	if place := a.waiting[node]; place != nil {
		a.queue.Remove(place)
		delete(a.waiting, node)
	}
}

func (a *account) usedUp() string {
	return fmt.Sprintf("the %s budget of %s is used up; this goes ahead as room frees, or on: labelsync approve %s", a.id.class, a.limit, a.id.owner)
}

func (a *account) hold() state.Hold {
	hold := state.Hold{Source: a.id.owner, Class: a.id.class, Budget: a.limit.String(), Allowed: a.allowed(), Used: a.used(), Count: len(a.waiting)}
	if a.id.class == state.Restore {
		hold.Budget = "approval"
	}
	for place := a.queue.Front(); place != nil; place = place.Next() {
		hold.Nodes = append(hold.Nodes, place.Value.(string))
	}
	return hold
}
