package claim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// InventoryID says which claims an inventory speaks for.
type InventoryID struct {
	// Cluster is empty for all of the sender's clusters.
	Cluster, Sender string
	// OwnNode confines the inventory to one Node's claims.
	OwnNode string
	Prefix  string
}

// Covers reports whether the claim is under the inventory, on whichever Node.
func (s InventoryID) Covers(id ID) bool {
	return s.Sender == id.Sender && (s.Cluster == "" || s.Cluster == id.Cluster) && strings.HasPrefix(id.Name, s.Prefix)
}

// Inventory is what the store keeps of a replace event. It ends the older claims that the store
// did not have at the time: late arrivals, and those known only from Nodes.
type Inventory struct {
	Order
	Force bool       `json:"force,omitempty"`
	Cause plan.Cause `json:"cause,omitzero"`
	// Within confines the inventory to these clusters, each exact or with a trailing *. Empty is all.
	Within []string `json:"within,omitempty"`
}

// CoversCluster reports whether the inventory's sender may touch that cluster.
func (s Inventory) CoversCluster(cluster string) bool {
	return cluster == "" || len(s.Within) == 0 || MatchAny(s.Within, cluster)
}

// MatchAny takes patterns that are exact names, or beginnings followed by '*'.
func MatchAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
}

// Inventories holds the latest inventory for each InventoryID. The zero value is empty.
type Inventories struct {
	// byPrefix is keyed by IDs without their prefix.
	byPrefix map[InventoryID]map[string]Inventory
}

// Put adds or replaces an inventory.
func (s *Inventories) Put(id InventoryID, inventory Inventory) {
	prefix := id.Prefix
	id.Prefix = ""
	if s.byPrefix == nil {
		s.byPrefix = map[InventoryID]map[string]Inventory{}
	}
	if s.byPrefix[id] == nil {
		s.byPrefix[id] = map[string]Inventory{}
	}
	s.byPrefix[id][prefix] = inventory
}

// Delete removes an inventory.
func (s *Inventories) Delete(id InventoryID) {
	prefix := id.Prefix
	id.Prefix = ""
	if delete(s.byPrefix[id], prefix); len(s.byPrefix[id]) == 0 {
		delete(s.byPrefix, id)
	}
}

// Superseding finds the latest inventory that came after a set of the claim, and did not list it.
// node is the one Node that the claim is on, or empty.
func (s *Inventories) Superseding(id ID, node string, set Order) (by InventoryID, latest Inventory, found bool) {
	for _, group := range [...]InventoryID{
		{Sender: id.Sender}, {Sender: id.Sender, Cluster: id.Cluster},
		{Sender: id.Sender, OwnNode: node}, {Sender: id.Sender, Cluster: id.Cluster, OwnNode: node},
	} {
		inventories := s.byPrefix[group]
		for end := 0; len(inventories) > 0 && end <= len(id.Name); end++ {
			// The claims that an inventory lists have its own time, or a later one.
			if inventory, exists := inventories[id.Name[:end]]; exists && inventory.CoversCluster(id.Cluster) && set.At.Before(inventory.At) && (!found || latest.Before(inventory.Order)) {
				by, latest, found = group, inventory, true
				by.Prefix = id.Name[:end]
			}
		}
	}
	return by, latest, found
}

// Release is the version by which the inventory ends a claim.
func (s Inventory) Release(scope Scope) Version {
	return Version{Order: Order{At: s.At, Arrived: s.Arrived, Release: true}, Expires: s.Arrived, Cause: s.Cause, Scope: scope, ByHand: true, Bulk: true}
}

// ForceError means that an inventory would end so many claims that it looks cut short.
type ForceError struct{ Ending, Of int }

func (e *ForceError) Error() string {
	return fmt.Sprintf("the inventory would end %d of the %d claims under its prefix; ending more than 10 that are over a quarter needs force", e.Ending, e.Of)
}

// ValidateReleases returns a *ForceError unless the inventory may end that many of the claims under it.
func (s Inventory) ValidateReleases(ending, of int) error {
	if !s.Force && ending > 10 && 4*ending > of {
		return &ForceError{ending, of}
	}
	return nil
}
