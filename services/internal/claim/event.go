package claim

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/plan/address"
)

// Event is one CloudEvent that has been validated, checked against its sender's
// scope, and turned into changes to that sender's claims.
type Event struct {
	Sender string
	Scope  Scope
	// ByHand marks an operator's command, which has no Scope.
	ByHand bool
	// Cause has the event's source and id, by which a duplicate is known.
	Cause plan.Cause
	// GeneratedID means that the id was made up on arrival, and need not be remembered.
	GeneratedID bool
	// Time is zero if the event states none.
	Time, Arrived time.Time

	// Of several for one claim the one with the latest Time counts. On a tie Sets beat Releases, and the last set counts.
	Sets     []Set
	Releases []Release
	// Replace takes the place of Sets and Releases.
	Replace *api.ClaimsReplace
	// Clusters are those that the sender may touch, and confine a Replace that names none.
	Clusters []string
	// AllowPartial lets the other sets and releases land when one is turned down, as an EventRule's do.
	AllowPartial bool
}

// Set creates or wholly replaces a claim.
type Set struct {
	api.Claim
	// Invalid says, for each entry whose value could not be computed, why. Such an
	// entry keeps its old value and is reported on the Node. Leave it out of Claim.
	Invalid map[plan.Key]string
	// Time takes the place of the event's, unless it is zero.
	Time time.Time
}

// Release ends a claim.
type Release struct {
	api.ClaimRelease
	// After delays the end, unless the claim is set again. Further releases do not put it off.
	After time.Duration
	// Time takes the place of the event's, unless it is zero.
	Time time.Time
}

// Proposal is the version that an event asks for.
type Proposal struct {
	ID ID
	Version
}

// Proposals returns one version for each claim that the event names.
func (e Event) Proposals() ([]Proposal, error) {
	sets := e.Sets
	if e.Replace != nil {
		sets = make([]Set, len(e.Replace.Claims))
		for i, c := range e.Replace.Claims {
			c.Cluster = cmp.Or(c.Cluster, e.Replace.Cluster)
			sets[i].Claim = c
		}
	}
	proposals := make([]Proposal, 0, len(sets)+len(e.Releases))
	indexes := map[ID]int{}
	propose := func(cluster, name string, own time.Time, version Version) {
		if !own.IsZero() {
			version.At = OrderOf(own, e.Arrived).At
		}
		proposal := Proposal{ID{cluster, e.Sender, name}, version}
		if i, named := indexes[proposal.ID]; !named {
			indexes[proposal.ID], proposals = len(proposals), append(proposals, proposal)
		} else if !version.At.Before(proposals[i].At) {
			proposals[i] = proposal
		}
	}
	base := Version{Order: OrderOf(e.Time, e.Arrived), Cause: e.boundedCause(), Scope: e.Scope, ByHand: e.ByHand}
	for _, release := range e.Releases {
		version := base
		version.Release, version.Expires = true, base.Arrived.Add(release.After)
		propose(release.Cluster, release.Name, release.Time, version)
	}
	for i := range sets {
		set, version := &sets[i], base
		ttl, err := ParseTTL(set.TTL)
		if err != nil {
			return nil, inField("ttl", err)
		}
		if ttl > 0 {
			version.Expires = base.Arrived.Add(ttl)
		}
		version.Claim, version.Invalid, version.SetAt = &set.Claim, set.Invalid, base.Arrived
		if set.Node.Address != "" {
			version.Address.Key = address.Normalize(set.Node.Address)
		}
		propose(set.Cluster, set.Name, set.Time, version)
	}
	return proposals, nil
}

// Inventory returns what the store keeps of the event's Replace.
func (e Event) Inventory() (InventoryID, Inventory) {
	id := InventoryID{Cluster: e.Replace.Cluster, Sender: e.Sender, OwnNode: e.Scope.OwnNode, Prefix: e.Replace.Prefix}
	return id, Inventory{Order: OrderOf(e.Time, e.Arrived), Force: e.Replace.Force, Cause: e.boundedCause(), Within: e.Clusters}
}

const (
	maxCauseBytes = 256
	// maxShortCauseBytes is above what an ordinary source and id take as JSON.
	maxShortCauseBytes = 384
)

// ShortCause replaces an unusually long source and id by their digests.
func ShortCause(cause plan.Cause) plan.Cause {
	if encoded, err := json.Marshal(cause); err == nil && len(encoded) > maxShortCauseBytes {
		cause.Source, cause.ID = fmt.Sprintf("…%.8x", sha256.Sum256([]byte(cause.Source))), fmt.Sprintf("…%.8x", sha256.Sum256([]byte(cause.ID)))
	}
	return cause
}

// boundedCause is fit to be copied into every claim and record, and to be printed.
func (e Event) boundedCause() plan.Cause {
	return plan.Cause{Source: bounded(e.Cause.Source), ID: bounded(e.Cause.ID), TraceParent: bounded(e.Cause.TraceParent), User: bounded(e.Cause.User)}
}

// bounded marks a text that it had to change with a digest, so that different ones stay different.
func bounded(text string) string {
	if validateText(text, maxCauseBytes) == nil {
		return text
	}
	printable := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, strings.ToValidUTF8(text[:min(len(text), maxCauseBytes)], ""))
	return fmt.Sprintf("%s…%.8x", printable, sha256.Sum256([]byte(text)))
}
