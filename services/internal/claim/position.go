package claim

import "time"

// Position is how far the store's history has been read. The watcher keeps it
// outside NATS, to notice a store that went backwards. Its times are NATS's own.
type Position struct {
	// Revision and Time are those of the newest entry.
	Revision uint64    `json:"revision"`
	Time     time.Time `json:"time"`
	// Checkpoint is when the watcher last wrote the store's checkpoint.
	Checkpoint time.Time `json:"checkpoint,omitzero"`
}
