package claims

import (
	"cmp"
	"slices"
	"strings"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// A Node's plan gets only as many of one sender's claims as could ever fit its
// record, so that a plan's cost does not grow with the number of claims.
const (
	// shareBytes is a sender's room in a record, with what is kept for its taints and cordons.
	shareBytes = plan.MaxRecordBytes + 8<<10
	// A record can hold part of a claim, so those that it names may be larger in all.
	recordedShareBytes = 2 * shareBytes

	// The least that the record needs for a claim and for an entry, beside their texts.
	minClaimBytes = len(`{"kind":"sender","name":"","claim":"","entries":[],"memo":{"v":1,"at":"2006-01-02T15:04:05Z"}}`)
	minEntryBytes = len(`{"key":"","since":"2006-01-02T15:04:05Z"}`)
)

const overShare = "the sender has more claims on the Node than its share of the record can hold, so the largest are left out"

// class puts the claims that keep Pods off a Node before the others.
type class uint8

const (
	scheduling class = iota
	metadata
)

// rank orders a sender's claims on a Node. Small ones come first, so that one that can never fit keeps out no other.
type rank struct {
	class class
	bytes int
}

func compareRanks(a, b *storedClaim) int {
	if a.rank != b.rank {
		return cmp.Or(cmp.Compare(a.rank.class, b.rank.class), cmp.Compare(a.rank.bytes, b.rank.bytes))
	}
	return strings.Compare(a.ID.Name, b.ID.Name)
}

func rankOf(id claim.ID, version *claim.Version) rank {
	c := version.Claim
	r := rank{metadata, minClaimBytes + len(id.Sender) + len(id.Name) + len(c.Node.Selector) + len(version.Scope.NodeSelector) + len(version.Cause.Source) + len(version.Cause.ID)}
	for _, entry := range claim.Entries(*c) {
		r.add(entry)
	}
	for key := range version.Invalid {
		r.add(plan.Entry{Key: key})
	}
	return r
}

func rankInRecord(recorded *plan.RecordedSource) rank {
	r := rank{metadata, minClaimBytes + len(recorded.Name) + len(recorded.Claim) + max(0, len(recorded.Memo)-minClaimBytes/2)}
	for _, entry := range recorded.Entries {
		r.add(entry.Entry)
	}
	return r
}

func (r *rank) add(entry plan.Entry) {
	r.bytes += minEntryBytes + len(entry.Key.Name) + len(entry.Value)
	if entry.Key.Kind.Schedules() {
		r.class = scheduling
	}
}

// capacity is what is left of a share for each class. Labels and annotations take none from taints and cordons.
type capacity [metadata + 1]int

func (r *capacity) charge(taken rank) {
	for class := taken.class; class <= metadata; class++ {
		r[class] -= taken.bytes
	}
}

// take also admits the claim that passes the limit, which may fit in part.
func (r *capacity) take(wanted rank) bool {
	if r[wanted.class] <= 0 {
		return false
	}
	r.charge(wanted)
	return true
}

// limitRecorded freezes the recorded claims whose latest versions have outgrown the share.
func (e *evaluation) limitRecorded(recorded []*claimOnNode) {
	live := slices.DeleteFunc(slices.Clone(recorded), func(c *claimOnNode) bool { return c.stored == nil || !c.stored.live(e.Now) })
	slices.SortFunc(live, func(a, b *claimOnNode) int { return compareRanks(a.stored, b.stored) })
	left := capacity{recordedShareBytes, recordedShareBytes}
	for _, c := range live {
		c.overShare = !left.take(c.stored.rank)
	}
}

// candidates returns the best of the claims that pick the Node and that its record lacks.
func (e *evaluation) candidates(recorded []*claimOnNode) (best []*storedClaim) {
	left, seen := capacity{shareBytes, shareBytes}, make(map[*storedClaim]bool, len(recorded))
	for _, c := range recorded {
		left.charge(rankInRecord(c.recorded))
		seen[c.stored] = true
	}
	for target := range e.index.inScope(e.targets, e.matcher) {
		for _, class := range []class{scheduling, metadata} {
			// One past the target's own share shows the overflow.
			targetLeft := left
			for next := range e.index.ofClass(target, class) {
				c := next.claim
				if target.by == bySelector && !e.matcher.selects(c) || !c.live(e.Now) || seen[c] {
					continue
				}
				if c.target.by == byAddress {
					seen[c] = true // it is also indexed under the Node that it matched
				}
				if best = append(best, c); !targetLeft.take(c.rank) {
					break
				}
			}
		}
	}
	slices.SortFunc(best, compareRanks)
	return slices.DeleteFunc(best, func(c *storedClaim) bool {
		fits := left.take(c.rank)
		e.overflows = e.overflows || !fits
		return !fits
	})
}
