package integration

import (
	"testing"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/broker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
)

func TestLostQuorumShowsInDoctorAndReadiness(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(harness.NewCluster(t), harness.StartNATS(t, broker.Config{Servers: 3}))
	env.Create(fixture.Cluster(fixture.ClusterName))
	env.Set("LABELSYNC_NATS_REPLICAS=3")
	leader := env.Start(install.Watcher)
	leader.WaitLog(`"msg":"leading"`)
	standby := env.Start(install.Watcher)

	env.NATS.Servers[1].Stop()
	env.NATS.Servers[2].Stop()
	for _, watcher := range []*harness.Service{leader, standby} {
		waitUnready(t, watcher, "NATS has no quorum")
		_, err := watcher.Get(t.Context(), "/healthz")
		harness.Must(t, err)
	}
	terminal{t, env}.run(1, "doctor").shows("problem nats NATS has no quorum", "fix: bring back more than half").lacks("(-js)")

	t.Log("an unready watcher still takes over, and is ready once NATS is")
	leader.Stop()
	standby.WaitLog(`"msg":"leading"`)
	harness.Must(t, env.NATS.Start(t.Context()))
	standby.WaitReady()
}

func TestServicesLeaveAServerThatHasLostItsCluster(t *testing.T) {
	t.Parallel()
	// To its clients, a server whose peers are gone is one that is cut off from them.
	cutOff, working := harness.StartNATS(t, broker.Config{Servers: 3}), harness.NewNATS(t, broker.Config{})
	cutOff.Servers[1].Stop()
	cutOff.Servers[2].Stop()
	env := harness.NewEnv(harness.NewCluster(t), working)
	env.Create(fixture.Cluster(fixture.ClusterName))
	joinTiered(env, "n", "1")
	env.Set("LABELSYNC_NATS_URL=nats://" + cutOff.Servers[0].Address + "," + working.URL())
	services := []*harness.Service{env.Launch(install.Watcher), env.Launch(install.Worker)}
	for _, service := range services {
		waitUnready(t, service, "NATS has no quorum")
	}

	harness.Must(t, working.Start(t.Context()))
	env.WaitNode("n", inTier("1"))
	for _, service := range services {
		service.WaitLog("leaving a NATS server")
	}
}

func TestDoctorFindsABlockedInbox(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	useGatewaySenders(t, env, gatewaySender("ops", gatewayKeys))
	env.Start(install.Gateway).Stop()
	// An event that is no claim needs the EventRules, which no watcher has copied yet.
	_, err := env.JetStream().Publish(t.Context(), "labelsync.in.ops", []byte(gatewayEvent("com.example.alert", "{}")))
	harness.Must(t, err)
	cli.until([]string{"doctor"}, "problem nats senders' events wait", "1 event", "no gateway takes them", "fix: start 'labelsync gateway'")

	env.Start(install.Gateway)
	cli.until([]string{"doctor"}, "problem nats senders' events wait", "cannot be stored, and is tried again")

	env.StartSync()
	cli.until([]string{"doctor"}, "0 problems")
}
