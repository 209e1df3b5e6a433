package integration

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/broker"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/pkg/api"
)

// startSharedGateway returns the senders narrow and ops. With no watcher, an event for the EventRules waits for ever.
func startSharedGateway(t *testing.T, env *harness.Env, settings ...string) (gateway *harness.Service, narrow, ops gatewayCaller) {
	t.Helper()
	useGatewaySenders(t, env, gatewaySender("narrow", gatewayKeys), gatewaySender("ops", gatewayKeys))
	gateway = env.Start(install.Gateway, settings...)
	return gateway, callGateway(t, gateway, "narrow"), callGateway(t, gateway, "ops")
}

func annotationOfSize(size int) string {
	return fmt.Sprintf(`"annotations":{"example.com/a":%q}`, strings.Repeat("x", size))
}

func publishAs(t *testing.T, js jetstream.JetStream, sender, body string, header nats.Header) {
	t.Helper()
	harness.Eventually(t, "the stream to take an event of "+sender, func() error {
		_, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: "labelsync.in." + sender, Data: []byte(body), Header: header})
		return err
	})
}

// publishClaim returns once a claim that was sent over NATS is stored.
func publishClaim(t *testing.T, js jetstream.JetStream, caller gatewayCaller, sender, name string) {
	t.Helper()
	publishAs(t, js, sender, gatewayEvent(api.ClaimSetType, gatewayClaim(name, "n", gatewayFence)), nil)
	harness.Eventually(t, "the claim of "+sender, func() error { return caller.get("/v1/claims/" + name).check(http.StatusOK) })
}

func TestSenderPastItsQuotaLeavesOthersAsTheyWere(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	gateway, narrow, ops := startSharedGateway(t, env, "LABELSYNC_GATEWAY_MAX_CLAIM_BYTES=200000")
	large := annotationOfSize(60_000)
	for _, name := range []string{"a", "b", "c"} {
		narrow.set(name, "n", large).stored()
	}
	narrow.set("d", "n", large).is(http.StatusForbidden, "quota of 200000 bytes")
	waitRefusal(t, env.JetStream(), "narrow", http.StatusForbidden, "quota")
	gateway.WaitMetric(1, "labelsync_gateway_events_total", "sender=narrow", "result=refused")
	ops.set("d", "n", large).stored()

	t.Log("a store that is past the quota opens, and takes renewals and releases")
	gateway.Stop()
	_, narrow, _ = startSharedGateway(t, env, "LABELSYNC_GATEWAY_MAX_CLAIM_BYTES=100000")
	narrow.set("a", "n", large+`,"ttl":"1h"`).stored()
	narrow.set("small", "n", gatewayLabel).is(http.StatusForbidden, "quota")
	narrow.release("b").stored()
	narrow.release("c").stored()
	narrow.set("small", "n", gatewayLabel).stored()
	if got := narrow.claims(); got != "a small" {
		t.Errorf("the claims are %q", got)
	}
}

func TestEventThatCanNeverBeStoredIsRefusedOnNATS(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	_, narrow, _ := startSharedGateway(t, env)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write([]byte(gatewayEvent(api.ClaimSetType, gatewayClaim("c", "n", `"ttl":"`+strings.Repeat("0", 1_100_000)+`1h"`))))
	harness.Must(t, packer.Close())
	js := env.JetStream()
	publishAs(t, js, "narrow", packed.String(), nats.Header{"Content-Encoding": {"gzip"}})
	waitRefusal(t, js, "narrow", http.StatusBadRequest, "data.ttl: is longer than 64 bytes")
	publishClaim(t, js, narrow, "narrow", "next")
}

func TestSenderOnNATSWaitsOnlyForItsOwnEvents(t *testing.T) {
	t.Parallel()
	for _, servers := range []int{1, 3} {
		t.Run(fmt.Sprint(servers, " servers"), func(t *testing.T) {
			t.Parallel()
			env := harness.NewEnv(harness.NewCluster(t), harness.StartNATS(t, broker.Config{Servers: servers}))
			env.Set(fmt.Sprint("LABELSYNC_NATS_REPLICAS=", servers))
			gateway, narrow, ops := startSharedGateway(t, env)
			env.Start(install.Gateway)
			js := env.JetStream()
			publishAs(t, js, "narrow", gatewayEvent("note", `"n"`), nil)
			publishAs(t, js, "narrow", gatewayEvent(api.ClaimSetType, gatewayClaim("behind", "n", gatewayLabel)), nil)
			publishClaim(t, js, ops, "ops", "cordon")
			gateway.WaitLog("handling senders' events from NATS", "narrow", "EventRules are not loaded")
			narrow.get("/v1/claims/behind").is(http.StatusNotFound)

			env.Start(install.Watcher)
			harness.Eventually(t, "the event that waited", func() error { return narrow.get("/v1/claims/behind").check(http.StatusOK) })
		})
	}
}

func TestSenderCannotFillTheInboxAgainstOthers(t *testing.T) {
	t.Parallel()
	const size, eventBytes = 1 << 20, 2000
	env := harness.New(t)
	gateway, _, _ := startSharedGateway(t, env)
	gateway.Stop()
	js := env.JetStream()
	inbox, err := js.Stream(t.Context(), "labelsync-in")
	harness.Must(t, err)
	config := inbox.CachedInfo().Config
	config.MaxBytes = size
	_, err = js.UpdateStream(t.Context(), config)
	harness.Must(t, err)
	flood := func(ctx context.Context, data string) (taken int, err error) {
		for ; ; taken++ {
			if _, err := js.Publish(ctx, "labelsync.in.narrow", []byte(gatewayEvent("note", data))); err != nil {
				return taken, err
			}
		}
	}
	large, _ := flood(t.Context(), fmt.Sprintf("%q", strings.Repeat("x", eventBytes)))
	small, _ := flood(t.Context(), `""`)

	gateway, _, ops := startSharedGateway(t, env)
	publishClaim(t, js, ops, "ops", "cordon")
	waitRefusal(t, js, "narrow", http.StatusForbidden, "its share of 32")
	if taken, err := flood(t.Context(), `""`); taken > 0 || !errors.Is(err, jetstream.ErrNoStreamResponse) {
		t.Errorf("the stream took %d more events of the sender, and then gave %v", taken, err)
	}

	checkUsual := func() {
		t.Helper()
		harness.Eventually(t, "the stream's usual settings", func() error {
			info, err := inbox.Info(t.Context())
			if err == nil && (info.Config.MaxBytes != size || fmt.Sprint(info.Config.Subjects) != "[labelsync.in.>]") {
				err = fmt.Errorf("they are %+v", info.Config)
			}
			return err
		})
	}
	t.Log("a gateway that stops leaves the stream as an older one needs it")
	gateway.Stop()
	checkUsual()

	t.Log("nothing that was acknowledged is lost, and the sender can go on")
	gateway, narrow, _ := startSharedGateway(t, env)
	env.Start(install.Watcher)
	gateway.WaitMetric(float64(large+small), "labelsync_gateway_events_total", "sender=narrow", "result=unmatched")
	publishClaim(t, js, narrow, "narrow", "later")
	checkUsual()
}
