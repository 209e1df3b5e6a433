package claim

import (
	"errors"
	"slices"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// ID identifies a claim. Cluster is empty outside fleets.
type ID struct{ Cluster, Sender, Name string }

// Source is the claim as a source of its Nodes.
func (id ID) Source() plan.SourceID {
	return plan.SourceID{Kind: plan.Sender, Name: id.Sender, Claim: id.Name}
}

// Scope is the part of a sender's limits that only the watcher can enforce.
type Scope struct {
	// NodeSelector is in kubectl -l syntax. Claims add nothing outside it.
	NodeSelector string     `json:"nodeSelector,omitempty"`
	Budget       api.Budget `json:"budget,omitzero"`
	// OwnNode is the one Node that an ownNodeOnly sender's token speaks for.
	OwnNode string `json:"ownNode,omitempty"`
}

// Version is what one event made of a claim.
type Version struct {
	Order
	// Claim is nil after a release, unless that is delayed and the claim was known.
	Claim   *api.Claim `json:"claim,omitempty"`
	Address Address    `json:"address,omitzero"`
	// Invalid says, for each entry whose value could not be computed, why.
	Invalid map[plan.Key]string `json:"invalid,omitempty"`
	// SetAt is when the event that gave Claim arrived. It tells one set from another.
	SetAt time.Time `json:"setAt,omitzero"`
	// Expires is when the claim ends or ended, or zero for never.
	Expires time.Time  `json:"expires,omitzero"`
	Cause   plan.Cause `json:"cause,omitzero"`
	Scope   Scope      `json:"scope,omitzero"`
	// ByHand means that no sender made the version, so Scope says nothing about the sender.
	ByHand bool `json:"byHand,omitempty"`
	// Bulk means that the version came with many others, and takes its turn.
	Bulk bool `json:"bulk,omitempty"`
	// Tombstones stand for the versions before this one, where they covered Nodes that this one does not.
	Tombstones []Tombstone `json:"earlier,omitempty"`
}

// Tombstone says that on Node, or on every Node if that is empty, no set up to At counts any more.
type Tombstone struct {
	Node string    `json:"node,omitempty"`
	At   time.Time `json:"at"`
}

// maxTombstones bounds a version when many node agents take turns with one name.
const maxTombstones = 64

// ErrOtherNode means that an ownNodeOnly sender named a claim of another Node.
var ErrOtherNode = errors.New("the claim of this name is another Node's, and the sender has ownNodeOnly")

// Live reports whether the claim is in force.
func (v *Version) Live(now time.Time) bool {
	return v != nil && v.Claim != nil && !v.Ended(now)
}

// Ended is not the opposite of Live: a delayed release of an unknown claim is neither.
// A release without a delay counts whatever the reader's clock says.
func (v *Version) Ended(now time.Time) bool {
	return Passed(v.Expires, now) || Passed(v.Expires, v.Arrived)
}

// Generation tells one set or release from another. A delayed release has that of the set which it ends.
func (v *Version) Generation() time.Time {
	if v.Claim != nil {
		return v.SetAt
	}
	return v.Arrived
}

// CauseWithNote adds the note, which is stored in the claim.
func (v *Version) CauseWithNote() plan.Cause {
	cause := v.Cause
	if v.Claim != nil {
		cause.Note = v.Claim.Note
	}
	return cause
}

// CoversNode reports whether the version's sender may speak for that Node.
func (v *Version) CoversNode(node string) bool {
	return v.Scope.OwnNode == "" || v.Scope.OwnNode == node
}

// HasTombstone reports whether a version before this one ended, on that Node, the set with that order.
func (v *Version) HasTombstone(node string, set Order) bool {
	return slices.ContainsFunc(v.Tombstones, func(t Tombstone) bool { return (t.Node == "" || t.Node == node) && !t.At.Before(set.At) })
}

// WritableBy reports whether a sender with that scope may change the claim.
func (v *Version) WritableBy(scope Scope, now time.Time) bool {
	return scope.OwnNode == "" || !v.Live(now) || v.Scope.OwnNode == scope.OwnNode || v.Claim.Node.Name == scope.OwnNode
}

// Next returns what proposed makes of current, which is nil for an unknown
// claim. The result is nil if proposed is the older one.
func Next(current *Version, proposed Version) (*Version, error) {
	if current == nil {
		return &proposed, nil
	}
	if !current.WritableBy(proposed.Scope, proposed.Arrived) {
		return nil, ErrOtherNode
	}
	if proposed.Before(current.Order) {
		return nil, nil //nolint:nilnil // an older event is no error
	}
	proposed.Address = proposed.Address.after(current, proposed.Arrived)
	if proposed.Release {
		proposed.Expires = plan.Earliest(proposed.Expires, current.Expires)
		if current.Live(proposed.Arrived) && !Passed(proposed.Expires, proposed.Arrived) {
			proposed.Claim, proposed.Address, proposed.Invalid, proposed.SetAt = current.Claim, current.Address, current.Invalid, current.SetAt
			proposed.Scope, proposed.ByHand = current.Scope, current.ByHand
		}
	}
	if proposed.Scope.OwnNode != "" {
		proposed.Tombstones = current.Tombstones
		if node := current.Scope.OwnNode; node != proposed.Scope.OwnNode {
			others := slices.DeleteFunc(slices.Clone(current.Tombstones), func(t Tombstone) bool { return t.Node == node })
			proposed.Tombstones = append([]Tombstone{{node, current.At}}, others[:min(len(others), maxTombstones-1)]...)
		}
	}
	return &proposed, nil
}
