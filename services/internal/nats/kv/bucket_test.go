package kv

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBucket(t *testing.T) *Bucket {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	server, err := bus.Embed(t.TempDir(), log)
	must(t, err)
	t.Cleanup(server.Close)
	conn, err := bus.Connect(bus.Settings{URL: server.URL, Replicas: 1}, "test", "test", log)
	must(t, err)
	t.Cleanup(conn.Close)
	must(t, conn.WaitConnected(t.Context()))
	return New(conn, "bucket", "")
}

func TestUpdateAllWritesAllOrNone(t *testing.T) {
	t.Parallel()
	b, ctx := newBucket(t), t.Context()
	b.Config.AllowAtomicPublish = true
	taken, err := b.Update(ctx, "b", []byte("first"), 0)
	must(t, err)
	if _, err := b.Update(ctx, "b", []byte("second"), 0); !errors.Is(err, ErrConflict) {
		t.Errorf("a write over another revision gave %v", err)
	}

	entries := []Entry{{Key: "a", Value: []byte("1")}, {Key: "b", Value: []byte("2")}, {Key: "c", Value: []byte("3")}}
	failure := b.UpdateAll(ctx, entries)
	if stored, err := b.List(ctx, ">"); failure == nil || err != nil || len(stored) != 1 {
		t.Fatalf("a batch with one wrong revision gave %v, and left %v (%v)", failure, stored, err)
	}

	entries[1].Revision = taken.Revision
	must(t, b.UpdateAll(ctx, entries))
	for _, want := range entries {
		if got, err := b.Get(ctx, want.Key); err != nil || string(got.Value) != string(want.Value) || got.Revision != want.Revision {
			t.Errorf("read %+v (%v), want %+v", got, err, want)
		}
	}
}

func TestPutNowCreatesTheStreamUnlessToldNotTo(t *testing.T) {
	t.Parallel()
	b, ctx := newBucket(t), t.Context()
	reader := OnStream(b.conn, b.Config)
	reader.NoAutoCreate = true
	if err := reader.PutNow(ctx, "k", []byte("v")); !reader.IsNotCreated(err) {
		t.Errorf("a write with no stream gave %v", err)
	}
	if got, err := reader.Get(ctx, "k"); err != nil || got.Revision != 0 {
		t.Errorf("a read with no stream gave %+v (%v)", got, err)
	}
	must(t, b.PutNow(ctx, "k", []byte("v")))
	if got, err := reader.Get(ctx, "k"); err != nil || string(got.Value) != "v" {
		t.Errorf("read %+v (%v)", got, err)
	}
}
