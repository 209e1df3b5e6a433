package claims

import (
	"cmp"
	"iter"
	"strings"

	"k8s.io/utils/third_party/forked/golang/btree"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
)

// catalog is one sender's part of the store.
type catalog struct {
	claims            map[claim.ID]*storedClaim
	index             index
	selectors         selectorTable
	inventories       claim.Inventories
	storedInventories map[claim.InventoryID]claimstore.StoredInventory
	// written is the progress that the store has.
	written map[claim.ID]claim.Progress
	// revision is that of the newest claim, and inventoryChanges counts the changes to inventories.
	revision, inventoryChanges uint64
}

func newCatalog() *catalog {
	const degree = 16
	return &catalog{
		claims: map[claim.ID]*storedClaim{}, index: index{btree.New(degree, indexed.less)},
		selectors:         selectorTable{claimed: map[string]*selector{}, scopes: map[string]*selector{}},
		storedInventories: map[claim.InventoryID]claimstore.StoredInventory{}, written: map[claim.ID]claim.Progress{},
	}
}

// put takes the version before it, which is in another catalog when the store is read again.
func (cat *catalog) put(c, before *storedClaim) {
	if old := cat.claims[c.ID]; old != nil {
		cat.index.remove(old)
	}
	cat.revision = max(cat.revision, c.Revision)
	if c.Value == nil && c.Err == nil {
		delete(cat.claims, c.ID)
		return
	}
	c.inherit(before, cat.written[c.ID])
	cat.claims[c.ID] = c
	cat.index.add(c)
}

// setWritten takes nil for progress that was deleted.
func (cat *catalog) setWritten(id claim.ID, progress *claim.Progress) {
	if delete(cat.written, id); progress != nil {
		cat.written[id] = *progress
	}
}

// putInventory takes one that cannot be read as ending nothing.
func (cat *catalog) putInventory(stored claimstore.StoredInventory) {
	cat.inventoryChanges++
	cat.inventories.Delete(stored.ID)
	delete(cat.storedInventories, stored.ID)
	if stored.Value != nil {
		cat.inventories.Put(stored.ID, *stored.Value)
		cat.storedInventories[stored.ID] = stored
	}
}

// supersededBy returns the later inventory that left out a stored claim, which must have arrived late, or nil.
func (cat *catalog) supersededBy(c *storedClaim) *claim.Inventory {
	if !c.hasClaim() {
		return nil
	}
	if _, inventory, found := cat.inventories.Superseding(c.ID, c.Value.Scope.OwnNode, c.Value.Order); found {
		return &inventory
	}
	return nil
}

// index holds the claims that have not ended, by target and then by rank. A
// snapshot costs nothing, and is read without a lock.
type index struct{ tree *btree.BTree[indexed] }

type indexed struct {
	target target
	claim  *storedClaim
}

func (a indexed) less(b indexed) bool {
	if a.target != b.target {
		return cmp.Or(strings.Compare(a.target.cluster, b.target.cluster), cmp.Compare(a.target.by, b.target.by), strings.Compare(a.target.value, b.target.value)) < 0
	}
	return compareRanks(a.claim, b.claim) < 0
}

func (x index) add(c *storedClaim)    { c.eachPlace(x.tree.ReplaceOrInsert) }
func (x index) remove(c *storedClaim) { c.eachPlace(x.tree.Delete) }

func (c *storedClaim) eachPlace(change func(indexed) (indexed, bool)) {
	if c.target.by != 0 {
		change(indexed{c.target, c})
	}
	switch {
	case c.lastNode == "":
	case c.target.byID():
		change(indexed{target{c.ID.Cluster, byLastNode, c.lastNode}, c})
	case c.target.by == byAddress:
		change(indexed{target{c.ID.Cluster, byName, c.lastNode}, c})
	}
}

func (x index) snapshot() index { return index{x.tree.Clone()} }

// from yields the claims from a target and class on, for as long as within holds.
func (x index) from(first target, class class, within func(indexed) bool) iter.Seq[indexed] {
	return func(yield func(indexed) bool) {
		pivot := indexed{first, &storedClaim{rank: rank{class: class}}}
		x.tree.AscendGreaterOrEqual(pivot, func(next indexed) bool { return within(next) && yield(next) })
	}
}

// ofClass yields one class of a target's claims, in order of rank.
func (x index) ofClass(t target, class class) iter.Seq[indexed] {
	return x.from(t, class, func(next indexed) bool { return next.target == t && next.claim.rank.class == class })
}

// ofType yields a cluster's claims with that type of target.
func (x index) ofType(cluster string, by targetType) iter.Seq[indexed] {
	return x.from(target{cluster: cluster, by: by}, 0, func(next indexed) bool { return next.target.cluster == cluster && next.target.by == by })
}

// inScope yields a Node's targets. For bySelector it yields one for each scope that has
// the Node, so that a sender's selectors cost nothing on the Nodes outside its scope.
func (x index) inScope(targets []target, node matcher) iter.Seq[target] {
	return func(yield func(target) bool) {
		for _, t := range targets {
			if t.by != bySelector {
				if !yield(t) {
					return
				}
				continue
			}
			for first, found := x.firstFrom(t); found; first, found = x.firstFrom(t) {
				if node.matches(first.claim.scope) && !yield(first.target) {
					return
				}
				t.value = first.target.value + "\x00"
			}
		}
	}
}

// firstFrom returns the first claim whose target is of t's type, and has t's value or a later one.
func (x index) firstFrom(t target) (first indexed, found bool) {
	for next := range x.from(t, 0, func(next indexed) bool { return next.target.cluster == t.cluster && next.target.by == t.by }) {
		return next, true
	}
	return indexed{}, false
}
