package claimstore

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/nats/kv"
)

// Only the watcher writes this key, so that no number of events after a restore can hide it.
const checkpointKey = "checkpoint"

// checkpoint matters mostly by when it was stored.
type checkpoint struct {
	Restored time.Time `json:"restored,omitzero"`
}

// history compares one read of the store with the Position of the read before.
type history struct {
	last, read claim.Position
	// hasOlder means that an entry is no newer than last, and forked that a newer one has a revision which last had used.
	hasOlder, forked bool
	// restored is as in Snapshot.
	restored           time.Time
	checkpointRevision uint64
	// unrecorded means that the store lacks part of last, and no checkpoint has been written since.
	unrecorded bool
}

func (h *history) add(e kv.Entry) {
	if !e.Time.After(h.last.Time) {
		h.hasOlder = true
	} else if e.Revision <= h.last.Revision {
		h.forked = true
	}
	h.read.Revision = e.Revision
	if e.Time.After(h.read.Time) {
		h.read.Time = e.Time
	}
	if e.Key != checkpointKey {
		return
	}
	h.checkpointRevision, h.read.Checkpoint = e.Revision, e.Time
	if stored, _ := decode[checkpoint](e); stored != nil && !stored.Restored.Before(h.restored) {
		h.restored, h.unrecorded = stored.Restored, false
	}
}

// compare is called once the whole store is read. It tells a restored store from a wiped one, which holds nothing old.
func (h *history) compare(stream *jetstream.StreamInfo) (wentBack bool) {
	// The newest entry may have been a deletion's marker, which has expired since.
	newest := max(h.read.Revision, stream.State.LastSeq)
	h.unrecorded = newest < h.last.Revision || h.forked || h.read.Checkpoint.Before(h.last.Checkpoint)
	wentBack = h.unrecorded && (h.hasOlder || !stream.Created.After(h.last.Time))
	if wentBack && h.last.Time.After(h.restored) {
		h.restored = h.last.Time
	}
	return wentBack
}

// position stays where it was until the store itself says what was lost, so that the next leader finds out too.
func (h *history) position() claim.Position {
	if h.unrecorded {
		return h.last
	}
	return h.read
}

// Checkpoint writes the checkpoint if anything was stored after the last one.
func (r *Reflector) Checkpoint(ctx context.Context, w Writer) error {
	r.mu.Lock()
	h := r.history
	if !r.following || r.epoch != r.store.conn.Epoch() || !h.unrecorded && h.read.Revision == h.checkpointRevision {
		r.mu.Unlock()
		return nil
	}
	revision, next := h.checkpointRevision, checkpoint{h.restored}
	r.mu.Unlock()
	conflict, err := compareAndSwap(ctx, w, Ref{revision, checkpointKey}, &next)
	if conflict {
		// A purge takes the key and tells no reader. Without it the next read would look like a restore.
		_, err = compareAndSwap(ctx, w, Ref{key: checkpointKey}, &next)
	}
	return err
}
