package integration

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/integration/harness"
)

func TestAFloodOfRefusalsDoesNotFillTheHistory(t *testing.T) {
	t.Parallel()
	const sent, share = 1100, 1000
	env := harness.New(t)
	_, narrow, ops := startSharedGateway(t, env)
	js := env.JetStream()
	for range sent {
		publishAs(t, js, "narrow", "not an event", nil)
	}
	publishClaim(t, js, narrow, "narrow", "last")
	publishAs(t, js, "ops", "not an event", nil)
	publishClaim(t, js, ops, "ops", "last")

	history, err := js.Stream(t.Context(), "labelsync-audit")
	harness.Must(t, err)
	info, err := history.Info(t.Context(), jetstream.WithSubjectFilter("labelsync.audit.refused.*"))
	harness.Must(t, err)
	flood, other := info.State.Subjects["labelsync.audit.refused.narrow"], info.State.Subjects["labelsync.audit.refused.ops"]
	if flood < share || flood >= sent || other != 1 {
		t.Errorf("%d refusals of the flood and %d of another sender are kept, want about %d and 1", flood, other, share)
	}
}
