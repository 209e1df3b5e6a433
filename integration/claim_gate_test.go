package integration

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/pkg/api"
)

const (
	claimGateTaint = "example.com/starting:NoSchedule"
	claimGate      = `{apiVersion: labelsync.io/v1alpha1, kind: NodeGate, metadata: {name: starting}, spec: {nodeSelector: {}, taint: {key: example.com/starting}}}`
)

func TestGateWaitsWhileClaimsAreReadAgain(t *testing.T) {
	t.Parallel()
	env, bot, _ := claimsEnv(t)
	env.Apply(claimGate)
	bot.set(claimOn("c", "n", claimedA))
	bot.waitState("c", api.ClaimPending, "waiting for a Node")

	// After the restart this consumer has the bucket's only place, so that work can be queued and claims cannot be read.
	js := env.JetStream()
	stream, err := js.Stream(t.Context(), "KV_"+claimsBucket)
	harness.Must(t, err)
	_, err = stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "in-the-way"})
	harness.Must(t, err)
	config := stream.CachedInfo().Config
	config.MaxConsumers = 1
	_, err = js.UpdateStream(t.Context(), config)
	harness.Must(t, err)
	env.NATS.Stop()
	harness.Must(t, env.NATS.Start(t.Context()))
	env.Settle()

	joined := fixture.Node("n", claimGateTaint)
	env.Create(joined)
	env.Settle()
	env.CheckNode("n", is.Tainted(claimGateTaint))
	env.WaitReport("n", "GateWaiting", "claims")

	config.MaxConsumers = -1
	_, err = env.JetStream().UpdateStream(t.Context(), config)
	harness.Must(t, err)
	env.WaitNode("n", is.NotTainted(claimGateTaint))
	env.CheckAlways(joined, is.Either(is.Tainted(claimGateTaint), is.Tainted(claimedA)))
}

func TestNodeThatGetsItsProviderIDLateIsNeverWithoutItsClaim(t *testing.T) {
	t.Parallel()
	env, bot, _ := claimsEnv(t, "by-name", "by-id", "replaced")
	env.Apply(claimGate)
	bot.apply(claimOn("by-name", "by-name", claimedA))
	bot.apply(claimFor("by-id", api.ClaimTarget{ProviderID: fixture.ProviderID("by-id")}, claimedA))
	bot.apply(claimOn("replaced", "replaced", claimedA))

	// This cloud controller does not tolerate the gate.
	rejoin := func(name, providerID string) *corev1.Node {
		env.Delete(fixture.Node(name))
		joined := fixture.Node(name, claimGateTaint)
		joined.Spec.ProviderID = ""
		env.Create(joined)
		env.WaitNode(name, is.NotTainted(claimGateTaint))
		env.EditNode(name, func(node *corev1.Node) { node.Spec.ProviderID = providerID })
		return joined
	}
	for _, name := range []string{"by-name", "by-id"} {
		joined := rejoin(name, fixture.ProviderID(name))
		bot.waitState(name, api.ClaimApplied, "")
		env.CheckAlways(joined, is.Either(is.Tainted(claimGateTaint), is.Tainted(claimedA)))
	}
	rejoin("replaced", "test:///another-machine")
	env.WaitNode("replaced", is.NotTainted(claimedA))
}
