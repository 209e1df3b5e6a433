package feed

import (
	"bytes"
	_ "embed"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

//go:embed testdata/message-v1.json
var messageV1 []byte

func TestTheSampleMessageIsRead(t *testing.T) {
	at := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	var subscriber Subscriber
	subscriber.receive("gateway", messageV1, at)
	subscriber.receive("gateway", bytes.Replace(bytes.Replace(messageV1, []byte(`"v": 1`), []byte(`"v": 2`), 1), []byte("it failed"), []byte("later"), 1), at)
	want := []Item{{EventRule: "raid", Problem: health.Problem{
		Reason: health.ReasonEventsRefused, Source: plan.SourceID{Kind: plan.Sender, Name: "monitor"}, Message: "it failed", Next: "mend it", Since: at,
	}}}
	if diff := cmp.Diff(want, subscriber.Items(at)); diff != "" {
		t.Error(diff)
	}
}
