package claimstore

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/nats/kv"
	"github.com/labelsync/labelsync/services/internal/plan"
)

var (
	//go:embed testdata/claims-v1.json
	claimsV1 []byte
	//go:embed testdata/claim-state-v1.json
	claimStateV1 []byte
)

func TestTheSampleKeysAndValuesAreRead(t *testing.T) {
	var stored map[string]json.RawMessage
	if err := json.Unmarshal(claimsV1, &stored); err != nil {
		t.Fatal(err)
	}
	claims, inventories := map[claim.ID]*claim.Version{}, map[claim.InventoryID]*claim.Inventory{}
	for key, value := range stored {
		route(kv.Entry{Key: key, Value: value}, func(c StoredClaim) { claims[c.ID] = c.Value }, func(s StoredInventory) { inventories[s.ID] = s.Value })
	}

	at := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	order, cause := claim.Order{At: at, Arrived: at.Add(time.Second)}, plan.Cause{Source: "/maintenance", ID: "42"}
	if diff := cmp.Diff(map[claim.ID]*claim.Version{
		{Cluster: "tenant/a", Sender: "maintenance", Name: "patch.worker-1"}: {
			Order: order, SetAt: order.Arrived, Expires: order.Arrived.Add(2 * time.Hour), Cause: cause, Bulk: true,
			Claim: &api.Claim{
				Name: "patch.worker-1", Cluster: "tenant/a", Node: api.ClaimTarget{Name: "worker-1"}, Cordon: true, TTL: "2h", Priority: 5, Adopt: true,
				Labels: map[string]string{"example.com/maintenance": "true"}, Annotations: map[string]string{"example.com/ticket": "OPS-7"},
				Taints: []api.ClaimTaint{{Key: "example.com/maintenance", Value: "kernel", Effect: "NoSchedule"}},
			},
			Invalid:    map[plan.Key]string{plan.LabelKey("example.com/severity"): "no such key"},
			Scope:      claim.Scope{NodeSelector: "zone=a", OwnNode: "worker-1", Budget: api.Budget{Fence: new(intstr.FromString("50%"))}},
			Tombstones: []claim.Tombstone{{Node: "worker-2", At: at.Add(-time.Hour)}},
		},
		{Sender: "maintenance", Name: "ended"}: {Order: claim.Order{At: at, Arrived: order.Arrived, Release: true}, Expires: order.Arrived, ByHand: true},
	}, claims); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(map[claim.InventoryID]*claim.Inventory{{Sender: "inventory", Prefix: "rack-"}: {Order: order, Force: true, Cause: cause}}, inventories); diff != "" {
		t.Error(diff)
	}

	progress, err := decode[claim.Progress](kv.Entry{Value: claimStateV1})
	want := &claim.Progress{ObservedGeneration: order.Arrived, State: api.ClaimHeld, Reason: "the budget is used up", Nodes: 3, ProviderID: "test:///zone-a/i-1"}
	if diff := cmp.Diff(want, progress); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if _, err := decode[claim.Progress](kv.Entry{Value: bytes.Replace(claimStateV1, []byte(`"v": 1`), []byte(`"v": 3`), 1)}); !errors.Is(err, ErrUnreadable) {
		t.Errorf("a later format gave %v, want ErrUnreadable", err)
	}

	// Under another key, an event that is repeated across an upgrade would count twice.
	if got, want := eventKey(claim.Event{Sender: "maintenance", Cause: cause}), "qAc9x2or8be0XmTAFqLnZorf"; got != want {
		t.Errorf("the event's key is %s, want %s", got, want)
	}
}
