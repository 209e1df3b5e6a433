package claimstore

import (
	_ "embed"
	"testing"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/nats/kv"
	"github.com/labelsync/labelsync/services/internal/plan"
)

//go:embed testdata/claim-v3.json
var claimV3 []byte

func TestTheSampleClaimWithADrainIsRead(t *testing.T) {
	version, err := decode[claim.Version](kv.Entry{Value: claimV3})
	if err != nil {
		t.Fatal(err)
	}
	drain, cause := api.Drain{Skip: "app=agent", Await: "*", ForceAfter: "2h"}, plan.Cause{Source: "labelsync-claim", ID: "42", User: "admin", Note: "a bad DIMM"}
	if *version.Claim.Drain != drain || version.CauseWithNote() != cause || formatOf(version) != 3 {
		t.Errorf("got %+v with %+v, in format %d", version, version.Claim, formatOf(version))
	}
	// An older watcher reads a claim that has only a note and a user, and neither reaches a Node.
	version.Claim.Drain = nil
	memo := string(claim.MemoOf(version).Encode())
	if want := `{"v":1,"at":"2026-01-05T10:00:00Z","byHand":true,"cause":{"source":"labelsync-claim","id":"42"}}`; formatOf(version) != 1 || memo != want {
		t.Errorf("without the drain its format is %d, and its memo %s", formatOf(version), memo)
	}
}
