package eventrule

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

func TestAFormerLeaderWritesNeitherCopyNorStatus(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts NATS")
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	log := slog.New(slog.DiscardHandler)
	server, err := bus.Embed(t.TempDir(), log)
	must(err)
	t.Cleanup(server.Close)
	conn, err := bus.Connect(bus.Settings{URL: server.URL, Replicas: 1}, "test", "test", log)
	must(err)
	t.Cleanup(conn.Close)
	must(conn.WaitConnected(t.Context()))
	copied, leads := newBucket(conn), func() bool { return true }
	must(copied.ensure(t.Context(), []byte("first"), leads))

	for name, stillLeading := range map[string]bool{"it knows that it has lost the Lease": false, "it is frozen after it asked": true} {
		failure := copied.ensure(t.Context(), []byte("stale"), func() bool {
			must(copied.ensure(t.Context(), []byte(name), leads))
			return stillLeading
		})
		stored, _, err := copied.read(t.Context())
		if failure == nil || err != nil || string(stored) != name {
			t.Errorf("%s: the write gave %v, and the copy is %q (%v)", name, failure, stored, err)
		}
	}
	if copied.ensure(t.Context(), []byte("stale"), func() bool { return false }) == nil {
		t.Error("a former leader wrote before its successor did")
	}

	// This Syncer has no client, so it cannot so much as try to write a status.
	former := NewSyncer(SyncerOptions{Bus: conn, Log: log, Leading: func() bool { return false }})
	if err := former.report(t.Context(), &object{}, nil); !errors.Is(err, errNotLeading) {
		t.Errorf("writing a status gave %v", err)
	}
}
