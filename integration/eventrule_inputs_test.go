package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
)

func TestRecipesOrderByThePayloadsTime(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(harness.NewCluster(t), nil)
	scraped := fixture.Node("scraped")
	scraped.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.21"}}
	env.Create(scraped, fixture.Node("worker-1"))
	caller := startEventRecipes(t, env, "alertmanager", "alertmanager-address", "aws-spot")

	const fenced = "alerts.example.com/fenced:NoSchedule"
	for recipe, node := range map[string]string{"alertmanager": "worker-1", "alertmanager-address": "scraped"} {
		t.Log(recipe + ": a repeat renews the claim, unless the alert has been resolved")
		peer, firing := caller.as(recipe), eventRecipe(t, recipe+"/payload.json")
		resolved := strings.NewReplacer("firing", "resolved", "0001-01-01T00:00:00Z", "2026-01-05T10:05:00Z").Replace(firing)
		peer.webhook("alertmanager", firing).stored()
		peer.webhook("alertmanager", firing).stored()
		env.WaitNode(node, is.Tainted(fenced))
		peer.webhook("alertmanager", resolved).stored()
		env.WaitNode(node, is.NotTainted(fenced))
		peer.webhook("alertmanager", firing).counts(api.Result{Stale: 1})
		peer.webhook("alertmanager", strings.Replace(firing, "T10:00", "T10:06", 1)).stored()
		peer.webhook("alertmanager", resolved).counts(api.Result{Stale: 1})
		env.WaitNode(node, is.Tainted(fenced))
	}
	warning := func(age time.Duration) gatewayAnswer {
		return caller.as("aws-spot").webhook("eventbridge", sentAgo(eventRecipe(t, "aws-spot/payload.json"), age))
	}
	warning(time.Hour).counts(api.Result{Unmatched: 1})
	warning(time.Second).stored()
	warning(2 * time.Minute).counts(api.Result{Stale: 1})
}

// sentAgo dates a sample payload of AWS.
func sentAgo(payload string, age time.Duration) string {
	return strings.Replace(payload, "2099-01-05T10:00:00Z", time.Now().Add(-age).UTC().Format(time.RFC3339), 1)
}

func TestSNSRecipeConfirmsAndReadsTheInnerEvent(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(harness.NewCluster(t), nil)
	env.Create(nodeWithID("spot", "aws:///eu-west-1b/i-0d3b68f1a47c925e0"))
	caller := startEventRecipes(t, env, "aws-sns")
	waitEventRule(t, env, env.Apply(eventRecipe(t, "aws-sns/confirm.yaml"))[0].GetName(), v1alpha1.ReasonActive, "")
	fromSNS := func(body string) gatewayAnswer {
		headers := strings.Split(strings.TrimSpace(eventRecipe(t, "aws-sns/payload.headers")), "\n")
		return caller.with("").do(http.MethodPost, "/v1/webhooks/sns?access_token="+gatewayToken("aws-sns"), body, headers...)
	}
	fromSNS(`{"Type":"SubscriptionConfirmation","Token":"2336f3","TopicArn":"arn:aws:sns:eu-west-1:000000000000:spot-events","Message":"Please confirm."}`).stored()
	var list api.ClaimList
	harness.Must(t, json.Unmarshal([]byte(caller.get("/v1/claims").body), &list))
	if len(list.Claims) != 1 || list.Claims[0].Annotations["sns.example.com/token"] != "2336f3" {
		t.Errorf("the claims are %+v", list.Claims)
	}
	notification := eventRecipe(t, "aws-sns/payload.json")
	fromSNS(strings.Replace(notification, "Rebalance Recommendation", "State-change Notification", 1)).counts(api.Result{Unmatched: 1})
	fromSNS(`{"Type":"Notification","Message":"a test from the console"}`).counts(api.Result{Failed: 1})
	fromSNS(sentAgo(notification, 3*time.Hour)).counts(api.Result{Unmatched: 1})
	fromSNS(notification).stored()
	env.WaitNode("spot", is.Tainted("spot.example.com/rebalance:PreferNoSchedule"), is.NotAnnotated("sns.example.com/token"))
}

const roomLabel, rackLabel = "topology.example.com/room", "topology.example.com/rack"

func TestRacksRecipeKeepsRoomsInAnyScriptApart(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(harness.NewCluster(t), nil)
	env.Create(fixture.Node("worker-3"), fixture.Node("worker-4"))
	racks := startEventRecipes(t, env, "racks")
	export := strings.NewReplacer("hall-a", "北京", "hall-b", "上海").Replace(eventRecipe(t, "racks/payload.json"))
	racks.webhook("racks", export).counts(api.Result{Stored: 2})
	a, b := env.WaitNode("worker-3", is.Labelled(rackLabel, "r12")).Labels[roomLabel], env.WaitNode("worker-4", is.Labelled(rackLabel, "r07")).Labels[roomLabel]
	if a == "" || b == "" || a == b {
		t.Errorf("the rooms are %q and %q", a, b)
	}
}

func TestEventRuleCopiesLabelsAndWarns(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(harness.NewCluster(t), nil)
	env.Create(fixture.Node("worker-1"))
	racks := startEventRecipes(t, env, "racks")
	const spec = `senders: [racks], type: tags, node: {name: "'worker-1'"}, labelsFrom: {topology.example.com/room: "data.?room.optMap(r, labelValue(r))"},
  copyLabels: [{from: data, prefix: "site:", as: topology.example.com/}, {from: data, prefix: example.com/}]`
	warned := applyEventRule(t, env, "tags", spec+`, match: "data.?memory.orValue('2Gi') > '1Gi'"`)
	if !strings.Contains(fmt.Sprint(warned.Status.Warnings), "spec.match: it compares a quantity as text") {
		t.Errorf("the warnings are %q", warned.Status.Warnings)
	}
	if left := applyEventRule(t, env, "tags", spec).Status.Warnings; len(left) > 0 {
		t.Errorf("the warnings %q stay", left)
	}
	lossy := racks.webhook("tags", `{"site:row":"1","site:rack":"r1","room":"北京"}`).counts(api.Result{Stored: 1, Failed: 1})
	if got := lossy.header.Get(api.FailureHeader); !strings.Contains(got, "use labelSlug") {
		t.Errorf("the failure is %q", got)
	}
	env.WaitNode("worker-1", is.Labelled("topology.example.com/row", "1"), is.Labelled(rackLabel, "r1"), is.Labelled(roomLabel, ""))
	outside := racks.webhook("tags", `{"example.com/outside":"1"}`).counts(api.Result{Failed: 1})
	if got := outside.header.Get(api.FailureHeader); !strings.Contains(got, "sender's labels") {
		t.Errorf("the failure is %q", got)
	}
	racks.webhook("tags", `{"site:rack":"r2"}`).stored()
	env.WaitNode("worker-1", is.NotLabelled("topology.example.com/row"), is.Labelled(rackLabel, "r2"), is.NotLabelled(roomLabel))
}
