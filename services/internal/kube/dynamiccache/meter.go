package dynamiccache

import (
	"encoding/json"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
)

// meter turns a follower away in the middle of a first read, before all that it asks for is in memory.
// It counts for each only what comes once the whole is past MaxBytes, so a small read costs the followers nothing.
type meter struct {
	mu sync.Mutex
	// seen is nil once the read is over. An object may be trimmed twice.
	seen       sets.Set[cache.ObjectName]
	total      int
	byFollower map[*follower]int
}

func newMeter() *meter {
	return &meter{seen: sets.New[cache.ObjectName](), byFollower: map[*follower]int{}}
}

func (m *meter) add(o *object, followers []*follower) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := cache.MetaObjectToName(o)
	if m.seen == nil || m.seen.Has(name) {
		return
	}
	m.seen.Insert(name)
	if m.total <= MaxBytes {
		text, _ := json.Marshal(o.content) // it was decoded from JSON
		m.total += len(text) + objectOverhead
		return
	}
	for _, f := range followers {
		if m.byFollower[f] += f.summarize(o).bytes; m.byFollower[f] > MaxBytes {
			f.tooLarge.Store(true)
			f.wake()
		}
	}
}

func (m *meter) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen, m.byFollower = nil, nil
}
