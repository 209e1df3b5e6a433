package pick

import (
	"cmp"
	"container/heap"
	"crypto/sha256"
	"encoding/binary"

	"k8s.io/apimachinery/pkg/types"
)

// member is a selected Node.
type member struct {
	name string
	uid  types.UID
	rank uint64

	domain *domain
	// queue is the domain's holders or candidates, or nil for neither.
	queue *queue
	index int
}

// rankOf must never change, or an upgrade would make `plan` and the watcher disagree. No name holds a '/'.
func rankOf(rule, node string) uint64 {
	digest := sha256.Sum256([]byte(rule + "/" + node))
	return binary.BigEndian.Uint64(digest[:])
}

// seat is nil unless the Node holds one.
func (m *member) seat() *Seat {
	if m.queue != &m.domain.holders {
		return nil
	}
	return new(m.domain.place)
}

// moveTo takes nil for neither queue.
func (m *member) moveTo(q *queue) {
	if m.queue != nil {
		heap.Remove(m.queue, m.index)
	}
	if m.queue = q; q != nil {
		heap.Push(q, m)
	}
}

// domain is the selected Nodes that have one value of the topologyKey.
type domain struct {
	place    Seat
	selected int
	// The first candidate is the next to get a seat, and the first holder the next to lose one.
	holders, candidates queue
}

// queue is a heap of members by rank.
type queue struct {
	members    []*member
	descending bool
}

func (q *queue) Len() int { return len(q.members) }

func (q *queue) Less(i, j int) bool {
	a, b := q.members[i], q.members[j]
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.name, b.name)) < 0 != q.descending
}

func (q *queue) Swap(i, j int) {
	q.members[i], q.members[j] = q.members[j], q.members[i]
	q.members[i].index, q.members[j].index = i, j
}

func (q *queue) Push(value any) {
	m := value.(*member)
	m.index, q.members = len(q.members), append(q.members, m)
}

func (q *queue) Pop() any {
	last := len(q.members) - 1
	m := q.members[last]
	q.members[last], q.members = nil, q.members[:last]
	return m
}
