package claimstore

import (
	"bytes"
	_ "embed"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/nats/kv"
)

var (
	//go:embed testdata/claim-v2.json
	claimV2 []byte
	//go:embed testdata/claim-state-v2.json
	claimStateWithAddress []byte
)

func TestTheSampleClaimByAddressIsRead(t *testing.T) {
	at := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	address := claim.Address{Key: "192.0.2.21", Since: at}
	version, err := decode[claim.Version](kv.Entry{Value: claimV2})
	if diff := cmp.Diff(&claim.Version{
		Order: claim.Order{At: at, Arrived: at}, SetAt: at, Address: address,
		Claim: &api.Claim{Name: "raid", Node: api.ClaimTarget{Address: "192.0.2.21:9100"}, Cordon: true},
	}, version); err != nil || diff != "" {
		t.Error(err, diff)
	}
	progress, err := decode[claim.Progress](kv.Entry{Value: claimStateWithAddress})
	want := &claim.Progress{ObservedGeneration: at, State: api.ClaimApplied, Nodes: 1, ProviderID: "test:///zone-a/i-1", Node: "worker-1", Address: address}
	if diff := cmp.Diff(want, progress); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if written, err := encode(want); err != nil || !bytes.HasPrefix(written, []byte(`{"v":2,`)) {
		t.Errorf("the state is written as %s (%v)", written, err)
	}
}

func TestOnlyAClaimThatNamesAnAddressHasTheSecondFormat(t *testing.T) {
	t.Parallel()
	store := openStore(t)
	check := func(what string, event claim.Event, want string) {
		t.Helper()
		apply(t, store, event)
		stored, err := store.claims.Get(t.Context(), claimKey(claim.ID{Sender: "bot", Name: "c"}))
		if err != nil || !bytes.HasPrefix(stored.Value, []byte(want)) {
			t.Errorf("%s is stored as %s (%v), want %s", what, stored.Value, err, want)
		}
	}
	check("a claim by name", setting("c"), `{"v":1,`)
	byAddress := setting("c")
	byAddress.Sets[0].Node = api.ClaimTarget{Address: "web"}
	check("a claim by address", byAddress, `{"v":2,`)
	delayed := releasing("c")
	delayed.Releases[0].After = time.Hour
	check("its delayed release", delayed, `{"v":2,`)
	check("its release", releasing("c"), `{"v":1,`)
}
