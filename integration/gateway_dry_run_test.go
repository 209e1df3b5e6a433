package integration

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/pkg/client"
)

func TestGatewayDryRun(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	useGatewaySenders(t, env, gatewaySender("ops", gatewayKeys))
	env.StartSync()
	applyEventRule(t, env, "disk", `senders: [ops], type: disk.failed, forEach: data, node: {name: item.node}, labels: {example.com/disk: failed}`)
	gateway := env.Start(install.Gateway, "LABELSYNC_GATEWAY_MAX_CLAIMS=30")
	ops, js := callGateway(t, gateway, "ops"), env.JetStream()
	try := func(event string) gatewayAnswer { return ops.do(http.MethodPost, "/v1/events?dryRun=true", event) }
	set := func(name string, attributes ...string) string {
		return gatewayEvent(api.ClaimSetType, gatewayClaim(name, "n", gatewayLabel), attributes...)
	}
	// The watcher's checkpoint is in the bucket of claims too, so subjects are counted.
	stored := func() (subjects []string) {
		for name, filter := range map[string]string{"KV_labelsync-claims": "$KV.*.*.ops.>", "KV_labelsync-claim-events": ">", "labelsync-audit": "*.audit.refused.>"} {
			stream, err := js.Stream(t.Context(), name)
			if errors.Is(err, jetstream.ErrStreamNotFound) {
				continue // it is created on first use
			}
			harness.Must(t, err)
			info, err := stream.Info(t.Context(), jetstream.WithSubjectFilter(filter))
			harness.Must(t, err)
			subjects = slices.AppendSeq(subjects, maps.Keys(info.State.Subjects))
		}
		return slices.Sorted(slices.Values(subjects))
	}
	first, next := set("a"), set("b")
	ops.post(first).stored()
	ops.post(gatewayInventory("rack.", 20, false)).counts(api.Result{Stored: 20})
	before := stored()

	answer := try("[" + first + "," + set("a", `"time":"2020-01-01T00:00:00Z"`) + "," + next + "]").counts(api.Result{Stored: 1, Stale: 1, Duplicate: 1})
	if answer.header.Get(api.DryRunHeader) != "true" {
		t.Errorf("the headers are %v", answer.header)
	}
	ops.do(http.MethodPost, "/v1/webhooks/"+api.ClaimReleaseType+"?dryRun=true", `{"name":"a"}`).stored()
	try(gatewayInventory("rack.", 1, true)).stored()
	try(gatewayInventory("rack.", 1, false)).is(http.StatusConflict, "force")
	try(gatewayInventory("more.", 10, false)).is(http.StatusForbidden, "at most 30")
	try(gatewayEvent(api.ClaimSetType, gatewayClaim("c", "n", `"cordon":true`))).is(http.StatusForbidden, "cordon")
	answer = ops.do(http.MethodPost, "/v1/webhooks/disk.failed?dryRun=true", `[{"node":"n"},{}]`).counts(api.Result{Stored: 1, Failed: 1})
	if got := answer.header.Get(api.FailureHeader); !strings.Contains(got, "item[1]") {
		t.Errorf("the first failure is %q", got)
	}
	try(gatewayEvent("fan.failed", `{}`)).counts(api.Result{Unmatched: 1})
	trial := client.Client{URL: ops.url, Token: ops.token, DryRun: true}
	if result, err := trial.Release(t.Context(), api.ClaimRelease{Name: "a"}); err != nil || result.Stored != 1 {
		t.Errorf("the client got %v, %v", result, err)
	}
	for result, want := range map[string]float64{"dry_run": 9, "stored": 21, "refused": 0, "failed": 0} {
		if got := gateway.Metric("labelsync_gateway_events_total", "result="+result); got != want {
			t.Errorf("the metric has %v for %s, want %v", got, result, want)
		}
	}
	ops.do(http.MethodPost, "/v1/events?dryRun=yes", next).is(http.StatusBadRequest, "true or false")
	if after := stored(); len(before) < 21 || !slices.Equal(after, before) {
		t.Errorf("NATS had %q, and now has %q", before, after)
	}
	ops.get("/v1/claims/a").is(http.StatusOK)
	ops.get("/v1/claims/rack.19").is(http.StatusOK)

	if answer = ops.do(http.MethodPost, "/v1/events?dryRun=false", next).counts(api.Result{Stored: 1}); answer.header.Get(api.DryRunHeader) != "" {
		t.Errorf("the headers are %v", answer.header)
	}
	ops.get("/v1/claims/b").is(http.StatusOK)
}
