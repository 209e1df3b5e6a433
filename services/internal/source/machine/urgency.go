package machine

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/labelsync/labelsync/services/internal/source"
)

// Changes past these rates are taken as one that touches many Machines.
const (
	editWindow        = time.Second
	urgentEditsPerSet = 5
	urgentEdits       = 25
)

// editRate tells one Machine's edit from a pool's, which Cluster API passes on one Machine at a time.
type editRate struct {
	mu     sync.Mutex
	since  time.Time
	byPool map[editGroup]int
	// urgent counts by editGroup.synced, so that a storm of status updates leaves room for edits.
	urgent map[bool]int
}

type editGroup struct {
	cluster, machineSet string
	// synced marks a change to what is copied or matched. Any other concerns only expressions.
	synced bool
}

// urgency takes nil for a Machine that came or went.
func (r *editRate) urgency(before, after *machine, now time.Time) source.Urgency {
	m := cmp.Or(after, before)
	group := editGroup{m.cluster, m.machineSet, before == nil || after == nil || !syncsAlike(before, after)}
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.since) >= editWindow {
		r.since, r.byPool, r.urgent = now, map[editGroup]int{}, map[bool]int{}
	}
	if r.byPool[group] == urgentEditsPerSet || r.urgent[group.synced] == urgentEdits {
		return source.Bulk
	}
	r.byPool[group]++
	r.urgent[group.synced]++
	return source.Urgent
}

func syncsAlike(a, b *machine) bool {
	return a.providerID == b.providerID && a.nodeName == b.nodeName && a.paused == b.paused &&
		slices.Equal(a.entries, b.entries) && slices.Equal(a.taints, b.taints)
}
