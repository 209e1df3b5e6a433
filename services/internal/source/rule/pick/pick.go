// Package pick decides which Nodes of one cluster have the seats of a rule that applies
// to only some of them. It has no client and no clock.
package pick

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// Spec is a compiled pick.
type Spec struct {
	// Count is the number of seats in each domain.
	Count plan.Limit
	// TopologyKey is empty if all Nodes are in one domain.
	TopologyKey string
}

// Seat is what a holder's record keeps. It is good only in its domain, or a
// Node could push another out by changing its own label.
type Seat struct {
	TopologyKey string `json:"topologyKey,omitempty"`
	Domain      string `json:"domain,omitempty"`
}

// goodFor lets holders keep their seats through an edit of the topologyKey.
func (s *Seat) goodFor(place Seat) bool {
	return s != nil && (s.TopologyKey != place.TopologyKey || s.Domain == place.Domain)
}

// where ends a sentence about the seat's domain.
func (s Seat) where() string {
	switch {
	case s.TopologyKey == "":
		return ""
	case s.Domain == "":
		return " without " + s.TopologyKey
	default:
		return " with " + s.TopologyKey + "=" + s.Domain
	}
}

// Standing is the result of a rule's checks on a Node.
type Standing uint8

const (
	// Fails frees the Node's seat.
	Fails Standing = iota
	// Qualifies keeps a seat, or makes the Node a candidate for one.
	Qualifies
	// Unknown keeps a seat, and gets none.
	Unknown
	// NotSynced is Unknown, and a new Table decides nothing until it ends.
	NotSynced
)

// Node is one that the rule selects.
type Node struct {
	Name     string
	UID      types.UID
	Labels   map[string]string
	Standing Standing
	// Recorded is the seat in the Node's record, or nil.
	Recorded *Seat
}

// Answer is what a Table says of one Node. The zero value is undecided.
type Answer struct {
	// Decided is false while other Nodes have to be heard first. The Node is then planned again.
	Decided bool
	// Seat is nil unless the Node is picked.
	Seat *Seat

	place           Seat
	seats, selected int
}

// Explain is for a Node that qualifies, once that is decided.
func (a Answer) Explain() string {
	share := fmt.Sprintf("it picks %d of its %d Nodes%s", a.seats, a.selected, a.place.where())
	if a.Seat == nil {
		return share + ", and has no seat left for this one"
	}
	return share + ", and this one has a seat"
}
