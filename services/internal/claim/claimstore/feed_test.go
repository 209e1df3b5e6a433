package claimstore

import (
	"context"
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
	b := openStore(t).progress
	must(t, each(ctx, numbered("k", entries), func(ctx context.Context, key string) error {
		_, err := b.put(ctx, key, []byte(strings.Repeat("x", size)))
		return err
	}))

	f, err := b.feed(ctx, ">")
	must(t, err)
	defer f.close()
	read := uint64(0)
	must(t, f.read(ctx, func(entry) {
		read++
		info, err := f.consumer.Info(ctx)
		must(t, err)
		if ahead := (info.Delivered.Consumer - read) * size; ahead > 4<<20 {
			t.Fatalf("after %d entries, NATS has sent %d more bytes", read, ahead)
		}
	}, func() bool { return f.caughtUp }))
	if read != entries {
		t.Errorf("read %d entries, want %d", read, entries)
	}
}
