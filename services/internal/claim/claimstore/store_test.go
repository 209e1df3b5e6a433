package claimstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/plan"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openStore runs on the embedded server, which waits for the disk on each write.
func openStore(t testing.TB) *Store {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	server, err := bus.Embed(t.TempDir(), log)
	must(t, err)
	t.Cleanup(server.Close)
	conn, err := bus.Connect(bus.Settings{URL: server.URL, Replicas: 1}, "test", "test", log)
	must(t, err)
	t.Cleanup(conn.Close)
	must(t, conn.WaitConnected(t.Context()))
	store, ready := New(conn), make(chan struct{})
	loaded := sync.OnceFunc(func() { close(ready) })
	go store.Run(t.Context(), func(err error) {
		if err == nil {
			loaded()
		}
	})
	<-ready
	return store
}

func setting(names ...string) claim.Event {
	event := claim.Event{Sender: "bot", GeneratedID: true, Arrived: time.Now()}
	for _, name := range names {
		event.Sets = append(event.Sets, claim.Set{Claim: api.Claim{Name: name, Node: api.ClaimTarget{Name: "n"}}})
	}
	return event
}

func releasing(name string) claim.Event {
	event := setting()
	event.Releases = []claim.Release{{ClaimRelease: api.ClaimRelease{Name: name}}}
	return event
}

func replacing(prefix string, names ...string) claim.Event {
	event := setting()
	event.Replace = &api.ClaimsReplace{Prefix: prefix}
	for _, set := range setting(names...).Sets {
		event.Replace.Claims = append(event.Replace.Claims, set.Claim)
	}
	return event
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}

func apply(t testing.TB, store *Store, events ...claim.Event) []Result {
	t.Helper()
	results, err := store.Apply(t.Context(), events...)
	must(t, err)
	return results
}

func checkLive(t *testing.T, store *Store, query Query, want ...string) {
	t.Helper()
	statuses, err := store.List(t.Context(), query)
	must(t, err)
	var got []string
	for _, status := range statuses {
		got = append(got, status.Name)
	}
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("the live claims are %q, want %q", got, want)
	}
}

func TestNamesStayText(t *testing.T) {
	t.Parallel()
	store := openStore(t)
	names := []string{"a.b", "a=2Eb", "a%2Eb", ">", "*", "=", "a b", "ü/ß", "."}
	apply(t, store, setting(names...))
	checkLive(t, store, Query{Sender: "bot"}, names...)
	checkLive(t, store, Query{Sender: "*"})
	apply(t, store, releasing(">"))
	if _, err := store.Get(t.Context(), Query{Sender: "bot"}, ">"); !errors.Is(err, ErrNotFound) {
		t.Errorf("reading a released claim gave %v", err)
	}
	checkLive(t, store, Query{}, slices.DeleteFunc(names, func(name string) bool { return name == ">" })...)
}

func TestBatchIsCheckedWholeAndKeepsItsOrder(t *testing.T) {
	t.Parallel()
	store, names := openStore(t), numbered("rack.", 12)
	apply(t, store, setting(names...))
	_, err := store.Apply(t.Context(), setting("innocent"), replacing("rack."))
	if refused, is := errors.AsType[*RefusedError](err); !is || refused.Event != 1 || !errors.As(err, new(*claim.ForceError)) {
		t.Errorf("got %v, want the second event refused for want of force", err)
	}
	checkLive(t, store, Query{}, names...)

	batch := []claim.Event{releasing("rack.0"), setting("rack.0"), setting("rack.new"), replacing("rack.", names[:8]...)}
	for i := range batch {
		batch[i].Arrived = batch[0].Arrived
	}
	if results := apply(t, store, batch...); results[1].Stored != 1 || results[3].Stored != 8 || results[3].Ended != 5 {
		t.Errorf("the results are %+v", results)
	}
	checkLive(t, store, Query{}, names[:8]...)
}

func TestDuplicatesAndLateInventories(t *testing.T) {
	t.Parallel()
	store := openStore(t)
	identified := func(event claim.Event) claim.Event {
		event.GeneratedID, event.Cause = false, plan.Cause{Source: "/s", ID: "1"}
		return event
	}
	apply(t, store, identified(setting("c")), releasing("c"))
	// Another gateway knows the duplicate too.
	if result := apply(t, New(store.conn), identified(setting("c")))[0]; result.Duplicate != 1 {
		t.Errorf("a duplicate gave %+v", result)
	}
	stranger := identified(setting("other"))
	stranger.Sender = "stranger"
	apply(t, store, stranger)

	older := replacing("rack.", "rack.old", "rack.both")
	older.Arrived = older.Arrived.Add(-time.Second)
	apply(t, store, replacing("rack.", "rack.new", "rack.both"))
	if result := apply(t, New(store.conn), older)[0]; result.Stale != 2 || result.Ended != 0 {
		t.Errorf("an inventory that came late gave %+v", result)
	}
	checkLive(t, store, Query{Sender: "bot"}, "rack.both", "rack.new")
}

func TestNodeAgentsKeepToTheirOwnClaims(t *testing.T) {
	t.Parallel()
	store := openStore(t)
	from := func(node string, event claim.Event) claim.Event {
		event.Scope.OwnNode = node
		for i := range event.Sets {
			event.Sets[i].Node.Name = node
		}
		return event
	}
	apply(t, store, from("a", setting("of-a")), from("b", setting("of-b")))
	for _, event := range []claim.Event{setting("of-a"), releasing("of-a"), replacing("", "of-a")} {
		if _, err := store.Apply(t.Context(), from("b", event)); !errors.Is(err, claim.ErrOtherNode) {
			t.Errorf("got %v for another Node's claim", err)
		}
	}
	checkLive(t, store, Query{OwnNode: "b"}, "of-b")
	items := from("b", setting("of-a", "also-of-b"))
	items.AllowPartial = true
	if result := apply(t, store, items)[0]; result.Stored != 1 || len(result.Failed) != 1 {
		t.Errorf("items that fail one by one gave %+v", result)
	}
	apply(t, store, from("b", replacing("")))
	checkLive(t, store, Query{OwnNode: "a", Ended: true}, "of-a")
	checkLive(t, store, Query{OwnNode: "b", Ended: true}, "also-of-b", "of-b")
	checkLive(t, store, Query{}, "of-a")
}

func TestLiveClaimsAreLimited(t *testing.T) {
	t.Parallel()
	store := openStore(t)
	store.MaxLive = 3
	apply(t, store, setting("a", "b", "c"))
	if _, err := store.Apply(t.Context(), setting("a", "d")); !errors.As(err, new(*LimitError)) {
		t.Errorf("a claim past the limit gave %v", err)
	}
	apply(t, store, setting("a"))
	apply(t, store, replacing("", "x", "y", "z"))
	apply(t, store, releasing("x"), setting("d"))
	checkLive(t, store, Query{}, "d", "y", "z")
}

func TestLaterFormatIsNotOverwritten(t *testing.T) {
	t.Parallel()
	store := openStore(t)
	err := store.claims.Put(t.Context(), claimKey(claim.ID{Sender: "bot", Name: "c"}), []byte(`{"v":4,"value":[]}`))
	must(t, err)
	for _, event := range []claim.Event{setting("c"), releasing("c"), replacing("")} {
		if _, err := store.Apply(t.Context(), event); !errors.Is(err, ErrUnreadable) {
			t.Errorf("got %v, want ErrUnreadable", err)
		}
	}
}

func TestManyClaimsShareACommitAndSurviveARace(t *testing.T) {
	t.Parallel()
	store, names := openStore(t), numbered("c", perCommit+2)
	apply(t, store, setting(names...))
	stream, err := store.claims.Open(t.Context())
	must(t, err)
	first, err := stream.GetMsg(t.Context(), 1)
	must(t, err)
	index, _ := store.index.of("bot")
	if cached, _ := index.cached(claimKey(claim.ID{Sender: "bot", Name: "c0"})); cached.Revision != 1 || first.Header.Get("Nats-Batch-Id") == "" {
		t.Errorf("the first claim has the headers %v, and revision %d in the index", first.Header, cached.Revision)
	}

	// A gateway whose copy of the claims is behind has every revision wrong.
	behind, older := New(store.conn), setting(names[:5]...)
	behind.index.reset()
	behind.index.markSynced()
	apply(t, store, releasing("c3"))
	if result := apply(t, behind, older)[0]; result.Stored != 4 || result.Stale != 1 {
		t.Errorf("got %+v, want the released claim stale and the others stored", result)
	}
	checkLive(t, store, Query{}, slices.Delete(names, 3, 4)...)
}

func TestReaderCreatesNothing(t *testing.T) {
	t.Parallel()
	conn := *openStore(t).conn
	conn.Instance = "unused"
	checkLive(t, NewReader(&conn), Query{})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := conn.JetStream.Stream(ctx, "KV_unused-claims"); err == nil {
		t.Error("the reader created the bucket")
	}
}

// BenchmarkInventory stores an inventory over the one before it.
func BenchmarkInventory(b *testing.B) {
	store, names := openStore(b), numbered("rack.", 5000)
	apply(b, store, replacing("rack.", names...))
	for b.Loop() {
		apply(b, store, replacing("rack.", names...))
	}
}

func TestEndedNamesAreLimited(t *testing.T) {
	t.Parallel()
	store := openStore(t)
	store.MaxLive = 1
	apply(t, store, setting("a"), releasing("b"), releasing("c"), releasing("d"))
	for _, event := range []claim.Event{releasing("e"), replacing("new")} {
		if _, err := store.Apply(t.Context(), event); !errors.As(err, new(*LimitError)) {
			t.Errorf("a name past the limit gave %v", err)
		}
	}
	apply(t, store, releasing("a"), setting("b"))
	checkLive(t, store, Query{}, "b")
}

func TestAnInventoryWinsATieAndKeepsToItsSendersClusters(t *testing.T) {
	t.Parallel()
	store := openStore(t)
	elsewhere := setting("kept")
	elsewhere.Sets[0].Cluster = "other/a"
	inventory, tied := replacing(""), setting("tied")
	inventory.Clusters, tied.Sets[0].Cluster = []string{"own/*"}, "own/a"
	inventory.Time, tied.Time = inventory.Arrived, inventory.Arrived
	apply(t, store, elsewhere)
	apply(t, store, inventory)
	apply(t, store, tied)
	checkLive(t, store, Query{}, "kept")
}

func TestEndingAllByHandTellsOfALaterClaim(t *testing.T) {
	t.Parallel()
	store := openStore(t)
	apply(t, store, setting("earlier"))
	all, later := replacing(""), setting("later")
	now, err := store.Now(t.Context())
	must(t, err)
	all.ByHand, all.Arrived, later.Arrived = true, now, now.Add(time.Minute)
	apply(t, store, later)
	if result := apply(t, store, all)[0]; result.Ended != 1 || result.Stale != 1 {
		t.Errorf("the result is %+v, want one ended and one stale", result)
	}
}
