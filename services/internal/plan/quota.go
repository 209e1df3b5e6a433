package plan

import (
	"fmt"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
)

// The record and every annotation that a source wants share the Node's room for annotations.
const (
	nodeAnnotationBytes = apivalidation.TotalAnnotationSizeLimitB
	recordFraming       = len(`,"sources":[],"onceDone":true`)

	// senderBytes is one sender's share of the record: all that version 1 holds.
	senderBytes = MaxRecordBytes - recordFraming - len(`{"v":1}`)
	// senderTaintBytes more are for its taints, cordons and renewals.
	senderTaintBytes = 8 << 10
	// allSendersBytes is what senders may take together, but for each one's baseBytes
	// and its first senderTaintBytes of taints and cordons.
	allSendersBytes = 144 << 10
	// baseBytes is how much a source may take from the room that larger ones must leave.
	baseBytes = 4 << 10
)

// A growth must leave free the sum of the reserves that it has no claim on.
const (
	overrideReserve  = 4 << 10  // holds the longest override
	nonSenderReserve = 8 << 10  // for the kinds that are not external
	taintReserve     = 12 << 10 // for taints and cordons
	baseReserve      = 16 << 10 // for sources within baseBytes
)

var (
	senderFull   = fmt.Sprintf("the sender has no room left in its %d KiB of the Node's record: release or shorten some of its claims", MaxRecordBytes>>10)
	sendersFull  = fmt.Sprintf("there is no room left in the %d KiB that senders share on the Node: release or shorten some claims", allSendersBytes>>10)
	nodeFull     = fmt.Sprintf("there is no room for it in the %d KiB that the Node's record shares with its other annotations", nodeAnnotationBytes>>10)
	version1Full = fmt.Sprintf("there is no room for it in the Node's record, which holds %d KiB until the watcher is upgraded", MaxRecordBytes>>10)
)

// size is the bytes that something takes in the record, and in annotations of its own.
type size struct{ record, annotations int }

func (s size) total() int { return s.record + s.annotations }

func (s size) plus(other size) size {
	return size{s.record + other.record, s.annotations + other.annotations}
}

func (s size) negated() size { return size{-s.record, -s.annotations} }

func (s size) beyond(other size) size {
	return size{max(s.record-other.record, 0), max(s.annotations-other.annotations, 0)}
}

// quota shares out one Node's room. It only ever refuses growth: evicting an
// entry would let one source take another's off the Node.
type quota struct {
	version1 bool
	// capacity is what the Node's other annotations leave.
	capacity      int
	used, senders size
	byOwner       map[SourceID]size
	// taintBytes is what each owner's taints and cordons take, with their sources' names and memos.
	taintBytes map[SourceID]int
}

func newQuota(in Input) *quota {
	recordKey := RecordKey(in.Instance)
	recorded := map[Entry]bool{}
	for _, source := range in.Prior.Sources {
		for _, entry := range source.Entries {
			if entry.Key.Kind == Annotation {
				recorded[entry.Entry] = true
			}
		}
	}
	q := &quota{version1: in.Version1, capacity: nodeAnnotationBytes - len(recordKey.Name), byOwner: map[SourceID]size{}, taintBytes: map[SourceID]int{}}
	for name, value := range in.Node.Annotations {
		if name != recordKey.Name && !recorded[Entry{AnnotationKey(name), value}] {
			q.capacity -= len(name) + len(value)
		}
	}
	q.used.record = recordFraming + len(encode(Record{Version: 1, Overrides: overridesInForce(in)}))
	return q
}

func (q *quota) charge(id SourceID, cost size) {
	q.used, q.byOwner[id.Owner()] = q.used.plus(cost), q.byOwner[id.Owner()].plus(cost)
	if id.Kind.Traits().external {
		q.senders = q.senders.plus(cost)
	}
}

// scaled shrinks a reserve or share with the room, or a crowded Node would take nothing at all.
func (q *quota) scaled(bytes int) int {
	return bytes * (max(q.capacity, 0) >> 10) / (nodeAnnotationBytes >> 10)
}

// refusal says why the source may not grow by cost for an entry of that kind, or nothing if it may.
func (q *quota) refusal(id SourceID, kind Kind, cost size) string {
	if q.version1 {
		if cost.record > 0 && q.used.record+cost.record > MaxRecordBytes {
			return version1Full
		}
		return ""
	}
	own, isSender := q.byOwner[id.Owner()].plus(cost), id.Kind.Traits().external
	share, reserved, large := senderBytes+senderTaintBytes, 0, own.total() > q.scaled(baseBytes)
	if kind == Label || kind == Annotation {
		share, reserved = senderBytes, taintReserve
	}
	if isSender {
		reserved += nonSenderReserve
	}
	if large {
		reserved += baseReserve
	}
	firstTaints := kind.Schedules() && q.taintBytes[id.Owner()]+cost.record <= senderTaintBytes
	switch {
	case isSender && own.record > share:
		return senderFull
	case isSender && large && !firstTaints && q.senders.plus(cost).total() > allSendersBytes:
		return sendersFull
	case q.used.plus(cost).total() > q.capacity-overrideReserve-q.scaled(reserved):
		return nodeFull
	}
	return ""
}
