package kv

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"
)

// NATS cuts off a client for which it has to buffer 64 MiB, so the bound is on what it sends unasked.
func TestReaderIsSentAFewMegabytesAheadAtMost(t *testing.T) {
	t.Parallel()
	const entries, size = 400, 60_000
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	b := newBucket(t)
	b.Config.PersistMode = b.conn.PersistWithoutSync()
	for i := range entries {
		must(t, b.Put(ctx, fmt.Sprint("k", i), []byte(strings.Repeat("x", size))))
	}

	w, err := b.Watch(ctx, ">")
	must(t, err)
	defer w.Stop()
	read := uint64(0)
	must(t, w.Sync(ctx, func(Entry) {
		read++
		info, err := w.consumer.Info(ctx)
		must(t, err)
		if ahead := (info.Delivered.Consumer - read) * size; ahead > 4<<20 {
			t.Fatalf("after %d entries, NATS has sent %d more bytes", read, ahead)
		}
	}))
	if read != entries {
		t.Errorf("read %d entries, want %d", read, entries)
	}
}
