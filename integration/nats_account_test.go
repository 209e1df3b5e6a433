package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/binaries"
	"github.com/labelsync/labelsync/integration/harness/broker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/process"
	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
)

// anonymousAccount puts every client into an account with these JetStream limits.
func anonymousAccount(limits string) string {
	return "accounts { A { jetstream { " + limits + " }, users: [{user: a, password: a}] } }\nno_auth_user: a\n"
}

// useEveryStream takes claims over HTTP and NATS through to the Nodes, and reads them and their history back.
func useEveryStream(t *testing.T, env *harness.Env) {
	t.Helper()
	const nodes = 5
	cli := terminal{t, env}
	var claims []string
	for i := range nodes {
		name := fmt.Sprint("n", i)
		env.Create(fixture.Node(name))
		claims = append(claims, gatewayClaim(name, name, `"labels":{"example.com/claimed":"yes"}`))
	}
	useGatewaySenders(t, env, gatewaySender("ops", `labels: ["example.com/*"], taints: ["example.com/*"]`))
	ops := callGateway(t, env.Start(install.All), "ops")
	ops.webhook(api.ClaimsReplaceType, `{"prefix":"n","claims":[`+strings.Join(claims, ",")+`]}`).counts(api.Result{Stored: nodes})
	ops.set("fence", "n0", gatewayFence).stored()
	env.WaitNode("n0", is.Tainted("example.com/t:NoSchedule"))
	waitEventRule(t, env, env.Apply(eventRecipe(t, "racks/rule.yaml"))[0].GetName(), v1alpha1.ReasonActive, "")
	cli.run(0, "claim", "list", "--wait").shows("n0", "n4", "fence").lacks("pending")
	cli.until([]string{"history"}, "n0", "n1", "n2", "n3", "n4")
	cli.run(0, "doctor")
}

func TestNATSAccountWithLimits(t *testing.T) {
	t.Parallel()
	limits := "max_bytes_required: true, disk_max_stream_bytes: 100MB, max_file: 1GB, max_mem: 0, max_streams: 8, max_ack_pending: 100"
	env := harness.NewEnv(harness.NewCluster(t), harness.StartNATS(t, broker.Config{JetStream: "limits { max_request_batch: 2 }", Extra: anonymousAccount(limits)}))
	useEveryStream(t, env)
}

func TestDoctorReadsTheAccountsLimits(t *testing.T) {
	t.Parallel()
	limits := "max_bytes_required: true, max_file: 500MB, max_streams: 5, max_consumers: 3"
	env := harness.NewEnv(harness.NewCluster(t), harness.StartNATS(t, broker.Config{Extra: anonymousAccount(limits)}))
	terminal{t, env}.run(1, "doctor").shows("allows 5 streams", "set max_streams: 8", "allows 3 consumers", "has 500 MiB of storage", "set max_file: 976MB")
}

func TestNATSAccountWithOnlyAnR3Tier(t *testing.T) {
	t.Parallel()
	access := accountAccess(t, func(limits *jwt.OperatorLimits) {
		limits.JetStreamTieredLimits = jwt.JetStreamTieredLimits{"R3": {DiskStorage: 2 << 30, Streams: -1, Consumer: -1, MaxBytesRequired: true}}
	})
	env := harness.NewEnv(harness.NewCluster(t), harness.StartNATS(t, broker.Config{Servers: 3, Extra: access.server}))
	env.Set(access.settings...)
	terminal{t, env}.until([]string{"doctor"}, "the account has no tier R1, only R3", "set LABELSYNC_NATS_REPLICAS=3")
	env.Set("LABELSYNC_NATS_REPLICAS=3")
	useEveryStream(t, env)
}

func TestNATSBehindALeafNode(t *testing.T) {
	t.Parallel()
	uplink, err := process.ReserveAddress(t.Context())
	harness.Must(t, err)
	address, err := process.ReserveAddress(t.Context())
	harness.Must(t, err)
	hub := harness.StartNATS(t, broker.Config{JetStream: "domain: hub", Extra: anonymousAccount("") + fmt.Sprintf("leafnodes { listen: %q }", uplink)})
	program, err := binaries.NATS.Path(t.Context())
	harness.Must(t, err)
	config := saveSecret(t, fmt.Appendf(nil, "listen: %q\nleafnodes { remotes: [{url: %q}] }\n", address, "nats://a:a@"+uplink))
	leaf, err := process.Start("nats-server", program, []string{"--config", config}, nil)
	harness.Must(t, err)
	t.Cleanup(leaf.Kill)

	env := harness.NewEnv(harness.NewCluster(t), hub)
	env.Set("LABELSYNC_NATS_URL=nats://" + address)
	cli := terminal{t, env}
	cli.until([]string{"doctor"}, "JetStream does not answer", "set LABELSYNC_NATS_DOMAIN")
	env.Set("LABELSYNC_NATS_DOMAIN=a.b")
	cli.run(1, "history").shows("LABELSYNC_NATS_DOMAIN", "no dot")
	env.Set("LABELSYNC_NATS_DOMAIN=hub")
	cli.until([]string{"doctor"}, "single replica")
	useEveryStream(t, env)
}
