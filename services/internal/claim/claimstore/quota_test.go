package claimstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// annotated gives each of the event's claims an annotation of that size.
func annotated(size int, event claim.Event) claim.Event {
	annotations := map[string]string{"example.com/a": strings.Repeat("x", size)}
	for i := range event.Sets {
		event.Sets[i].Annotations = annotations
	}
	for i := 0; event.Replace != nil && i < len(event.Replace.Claims); i++ {
		event.Replace.Claims[i].Annotations = annotations
	}
	return event
}

func checkOverQuota(t *testing.T, store *Store, event claim.Event) {
	t.Helper()
	if _, err := store.Apply(t.Context(), event); !errors.As(err, new(*QuotaError)) {
		t.Errorf("got %v, want a QuotaError", err)
	}
}

func usageOf(t *testing.T, store *Store) Usage {
	t.Helper()
	usage, err := store.Usage(t.Context(), "bot")
	must(t, err)
	return usage
}

func TestQuotaCountsExpiredClaimsUntilTheyAreReleased(t *testing.T) {
	t.Parallel()
	store := openStore(t)
	store.MaxBytes = 25_000
	expired := annotated(10_000, setting("a", "b"))
	expired.Arrived, expired.Sets[0].TTL = expired.Arrived.Add(-time.Hour), "1s"
	apply(t, store, expired)
	checkOverQuota(t, store, annotated(10_000, setting("c")))

	other := annotated(10_000, setting("a", "b"))
	other.Sender = "other"
	apply(t, store, other)
	apply(t, store, releasing("a"))
	apply(t, store, annotated(10_000, setting("c")))
	apply(t, store, annotated(10_000, replacing("", "d", "e")))
	checkLive(t, store, Query{Sender: "bot"}, "d", "e")
}

func TestStorePastItsQuotaTakesRenewalsAndReleases(t *testing.T) {
	t.Parallel()
	store := openStore(t)
	first := annotated(10_000, setting("a", "b", "c", "d"))
	// JSON drops a time's trailing zeros, which could make up for the one byte more below.
	first.Arrived = first.Arrived.Truncate(time.Second)
	apply(t, store, first)
	store.MaxBytes = 15_000
	checkOverQuota(t, store, setting("new"))
	checkOverQuota(t, store, annotated(10_001, setting("a")))

	before := usageOf(t, store).Bytes
	renewal := annotated(10_000, setting("a"))
	renewal.Sets[0].TTL, renewal.Cause = "1h30m", plan.Cause{Source: strings.Repeat("<", 256), ID: strings.Repeat("<", 256)}
	apply(t, store, renewal)
	if grown := usageOf(t, store).Bytes - before; grown > 500 {
		t.Errorf("a renewal past the quota added %d bytes", grown)
	}
	delayed := releasing("b")
	delayed.Releases[0].After = time.Hour
	apply(t, store, delayed, releasing("only-in-a-record"))
	if status, err := store.Get(t.Context(), Query{Sender: "bot"}, "b"); err != nil || len(status.Annotations) != 1 {
		t.Errorf("a delayed release left %d annotations, and %v", len(status.Annotations), err)
	}
	apply(t, store, releasing("c"))
	apply(t, store, annotated(10_000, replacing("", "a", "b")))
	checkLive(t, store, Query{}, "a", "b")
}

func TestEndedClaimsAndInventoriesCannotFillTheStore(t *testing.T) {
	t.Parallel()
	for what, event := range map[string]func(string) claim.Event{
		"releases": releasing, "inventories": func(prefix string) claim.Event { return replacing(prefix) },
	} {
		store := openStore(t)
		store.MaxBytes = 5000
		var err error
		for i := 0; err == nil && i < 50; i++ {
			_, err = store.Apply(t.Context(), event(fmt.Sprintf("%0500d", i)))
		}
		if used := usageOf(t, store).Bytes; !errors.As(err, new(*QuotaError)) || used > store.MaxBytes {
			t.Errorf("%s took %d bytes, and gave %v", what, used, err)
		}
	}
}

func TestRequestsAtOnceShareOneQuota(t *testing.T) {
	t.Parallel()
	store := openStore(t)
	store.MaxBytes = 50_000
	var requests sync.WaitGroup
	for _, name := range numbered("c", 40) {
		requests.Go(func() { _, _ = store.Apply(t.Context(), annotated(10_000, setting(name))) })
	}
	requests.Wait()
	if usage := usageOf(t, store); usage.Claims == 0 || usage.Bytes > store.MaxBytes {
		t.Errorf("the sender has %+v", usage)
	}
}

func TestDefaultQuotaHoldsTheMostOrdinaryClaims(t *testing.T) {
	t.Parallel()
	const node = "ip-10-120-33-207.eu-central-1.compute.internal"
	event := setting()
	event.Scope.NodeSelector = "pool=batch"
	event.Cause = plan.Cause{Source: "https://cmdb.example.com/exports/racks", ID: strings.Repeat("0", 36), TraceParent: strings.Repeat("0", 55)}
	event.Sets = []claim.Set{{Claim: api.Claim{
		Name: "maintenance." + node, Node: api.ClaimTarget{Name: node}, TTL: "24h",
		Labels: map[string]string{"example.com/rack": "r7", "example.com/room": "fra-2", "example.com/owner": "platform"},
		Taints: []api.ClaimTaint{{Key: "example.com/maintenance", Value: "kernel", Effect: "NoSchedule"}},
	}}}
	store := openStore(t)
	apply(t, store, event)
	if each := usageOf(t, store).Bytes; each*(DefaultMaxLive+claim.MaxPerInventory) > DefaultMaxBytes {
		t.Errorf("an ordinary claim takes %d bytes", each)
	}
}

func TestValueThatNATSCannotTakeIsRefused(t *testing.T) {
	t.Parallel()
	_, err := openStore(t).Apply(t.Context(), annotated(1<<20, setting("c")))
	if !errors.As(err, new(*RefusedError)) || !errors.As(err, new(*TooLargeError)) {
		t.Errorf("got %v, want it refused as too large", err)
	}
}

func TestSenderDoesNotWaitForTheWholeIndex(t *testing.T) {
	t.Parallel()
	store := openStore(t)
	other := annotated(10_000, setting("large"))
	other.Sender = "other"
	apply(t, store, other)
	apply(t, store, setting("a"), replacing("gone."))

	loading := New(store.conn)
	loading.MaxLive = 2
	loading.index.reset()
	late := setting("gone.late")
	late.Time = late.Arrived.Add(-time.Hour)
	if results := apply(t, loading, setting("b"), late); results[0].Stored != 1 || results[1].Stale != 1 {
		t.Errorf("the results are %+v", results)
	}
	if _, err := loading.Apply(t.Context(), setting("c")); !errors.As(err, new(*LimitError)) {
		t.Errorf("a claim past the limit gave %v", err)
	}
	if part, _ := loading.index.of("other"); part.usage().Keys != 0 {
		t.Error("another sender's claims were read")
	}
}

func TestListingHoldsPartOfALargeListAndGivesAll(t *testing.T) {
	t.Parallel()
	store, names := openStore(t), numbered("c", 160)
	apply(t, store, annotated(60_000, setting(names...)), releasing("ended"))
	listing, err := store.Listing(t.Context(), Query{Sender: "bot"})
	must(t, err)
	held := 0
	for _, c := range listing.claims {
		held += len(c.value)
	}
	if index, _ := store.index.of("bot"); held > maxListedBytes || index.cachedBytes > maxCachedValue || !listing.Pending {
		t.Errorf("the listing holds %d bytes and the index %d; pending is %v", held, index.cachedBytes, listing.Pending)
	}
	var got []string
	must(t, listing.Pages(t.Context(), func(page [][]byte) error {
		for _, data := range page {
			var status api.ClaimStatus
			if must(t, json.Unmarshal(data, &status)); len(status.Annotations) == 1 {
				got = append(got, status.Name)
			}
		}
		return nil
	}))
	if slices.Sort(names); !slices.Equal(got, names) {
		t.Errorf("the whole claims are %q", got)
	}
}

func TestOldestEventIDsGoAlsoFromABucketMadeWithNoCap(t *testing.T) {
	t.Parallel()
	store := openStore(t)
	uncapped := store.events.Config
	uncapped.MaxMsgs, uncapped.Discard = 0, jetstream.DiscardNew
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := store.conn.EnsureStream(ctx, uncapped)
	must(t, err)

	store.events.Config.MaxMsgs = 3
	identified := func(id string) claim.Event {
		event := setting("c")
		event.GeneratedID, event.Cause = false, plan.Cause{Source: "/s", ID: id}
		return event
	}
	for _, id := range numbered("e", 5) {
		apply(t, store, identified(id))
	}
	if results := apply(t, store, identified("e2"), identified("e1")); results[0].Duplicate != 1 || results[1].Stored != 1 {
		t.Errorf("the oldest that is kept, and the one before it, gave %+v", results)
	}
}
