package kv

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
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

func TestARequestThatFindsNoConsumerIsRepeated(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	b := newBucket(t)
	must(t, b.Put(ctx, "k", []byte("1")))
	w, err := b.Watch(ctx, ">")
	must(t, err)
	defer w.Stop()

	// The consumer is away for the first request, as it is for a server that has not heard of it yet.
	info := w.consumer.CachedInfo()
	must(t, b.conn.JetStream.DeleteConsumer(ctx, info.Stream, info.Name))
	if _, err := w.messages.Next(jetstream.NextMaxWait(100 * time.Millisecond)); !errors.Is(err, nats.ErrTimeout) {
		t.Fatalf("the dropped request gave %v, want silence", err)
	}
	_, err = b.conn.JetStream.CreateConsumer(ctx, info.Stream, info.Config)
	must(t, err)

	var keys []string
	must(t, w.Sync(ctx, func(e Entry) { keys = append(keys, e.Key) }))
	if !slices.Equal(keys, []string{"k"}) {
		t.Errorf("read %v", keys)
	}
}

func TestSlowServerIsNotTakenForOneThatIsBehind(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	b := newBucket(t)
	w, err := b.Watch(ctx, ">")
	must(t, err)
	defer w.Stop()
	consumer := w.consumer.CachedInfo().Name
	_, err = b.conn.JetStream.PauseConsumer(ctx, b.Config.Name, consumer, time.Now().Add(time.Hour))
	must(t, err)
	must(t, b.Put(ctx, "late", []byte("1")))

	// The first probe learns of the entry, and the second finds that it has not come.
	must(t, w.probe(ctx))
	must(t, w.probe(ctx))
	w.silentProbes = maxSilentProbes
	if err := w.probe(ctx); !errors.Is(err, errBehind) {
		t.Errorf("a server that never delivers gave %v", err)
	}

	_, err = b.conn.JetStream.ResumeConsumer(ctx, b.Config.Name, consumer)
	must(t, err)
	w.silentProbes = 0
	var keys []string
	must(t, w.Sync(ctx, func(e Entry) { keys = append(keys, e.Key) }))
	if !slices.Equal(keys, []string{"late"}) {
		t.Errorf("read %v", keys)
	}
}
