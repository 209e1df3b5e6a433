package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/pkg/api"
)

func TestGatewayHoldsSendersToTheirScope(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	for _, name := range []string{"a", "b", "outside"} {
		node := fixture.Node(name)
		node.Labels["pool"] = map[bool]string{true: "web", false: "batch"}[name == "outside"]
		env.Create(node)
	}
	path := useGatewaySenders(t, env,
		gatewaySender("narrow", `labels: [example.com/a], taints: ["*"]`),
		gatewaySender("wide", gatewayKeys+`, cordon: true, adopt: true, maxPriority: 5, effects: [NoExecute]`),
		gatewaySender("storage", `taints: [node.kubernetes.io/out-of-service]`),
		gatewaySender("pool", gatewayKeys+`, nodeSelector: pool=batch, budget: {fence: 1}`))
	env.StartSync()
	gateway := env.Start(install.Gateway)
	caller := callGateway(t, gateway, "narrow")

	for _, c := range []struct{ members, field, allowed string }{
		{`"labels":{"example.com/ab":""}`, `labels[\"example.com/ab\"]`, "wide"},
		{`"annotations":{"example.com/a":""}`, `annotations[\"example.com/a\"]`, "wide"},
		{`"taints":[{"key":"example.com/t","effect":"NoExecute"}]`, "taints[0].effect", "wide"},
		{`"taints":[{"key":"node.kubernetes.io/out-of-service","effect":"NoSchedule"}]`, "taints[0].key", "storage"},
		{`"cordon":true`, "cordon", "wide"},
		{`"adopt":true`, "adopt", "wide"},
		{`"priority":5`, "priority", "wide"},
	} {
		caller.set("c", "absent", c.members).is(http.StatusForbidden, `"field":"data.`+c.field+`"`)
		caller.as(c.allowed).set("c", "absent", c.members).stored()
	}
	caller.as("wide").set("c", "absent", `"priority":6`).is(http.StatusForbidden, "maxPriority of 5")
	caller.as("wide").set("c", "absent", gatewayFence).is(http.StatusForbidden, "sender's effects")
	caller.as("storage").set("c", "absent", gatewayFence).is(http.StatusForbidden, "sender's taints")
	caller.post(gatewayEvent(api.ClaimsReplaceType, `{"claims":[`+gatewayClaim("c", "a", `"cordon":true`)+`]}`)).is(http.StatusForbidden, "claims[0].cordon")
	caller.set("c", "absent", `"taints":[{"key":"node.kubernetes.io/unreachable","effect":"NoSchedule"}]`).is(http.StatusBadRequest, "reserved")

	t.Log("the watcher enforces nodeSelector and budget")
	pool := caller.as("pool")
	for _, c := range [][2]string{{"outside", "held"}, {"a", "applied"}, {"b", "held"}} {
		pool.set(c[0], c[0], gatewayFence).stored()
		pool.get("/v1/claims/"+c[0]+"?wait=2m").is(http.StatusOK, `"state":"`+c[1]+`"`)
	}
	env.CheckNode("a", is.Tainted("example.com/t:NoSchedule"))
	env.CheckNode("b", is.NotTainted("example.com/t"))
	env.CheckNode("outside", is.NotTainted("example.com/t"))

	t.Log("a broken file changes nothing")
	saveGatewaySenders(t, path, "  - title: oops\n")
	gateway.WaitLog("senders file", "line 2", "title")
	caller.set("c", "absent", gatewayLabel).stored()
	if valid := gateway.Metric("labelsync_gateway_senders_file_valid"); valid != 0 {
		t.Errorf("the senders file counts as valid: %v", valid)
	}

	t.Log("a new token works, a deleted sender's does not, and its claims stay")
	var made struct{ Token, TokenSHA256 string }
	harness.Must(t, json.Unmarshal([]byte(env.Run("token", "example", "-o", "json").Stdout), &made))
	saveGatewaySenders(t, path, fmt.Sprintf("  - {name: example, tokenSHA256: %s, %s}\n", made.TokenSHA256, gatewayKeys))
	harness.Eventually(t, "the new sender", func() error { return caller.with(made.Token).get("/v1/claims").check(http.StatusOK) })
	pool.release("a").is(http.StatusUnauthorized)

	t.Log("the Go client's example fences a Node and frees it")
	example := exec.CommandContext(t.Context(), "go", "run", "../pkg/client/example", caller.url, "outside")
	example.Env = append(os.Environ(), "TOKEN="+made.Token)
	if output, err := example.CombinedOutput(); err != nil || !strings.Contains(string(output), "outside is fenced") {
		t.Fatalf("the example gave %v: %s", err, output)
	}
	env.WaitNode("outside", is.NotTainted("example.com/maintenance"))
	env.CheckNode("a", is.Tainted("example.com/t:NoSchedule"))
}

// agentToken returns a token of the ServiceAccount default/account, bound to a new Pod on node unless that is empty.
func agentToken(t *testing.T, env *harness.Env, account, node, audience string) string {
	t.Helper()
	harness.Must(t, env.Plane.Apply(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: account}}))
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{audience}}}
	if node != "" {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: account + "-" + node},
			Spec:       corev1.PodSpec{NodeName: node, ServiceAccountName: account, Containers: []corev1.Container{{Name: "agent", Image: "agent"}}},
		}
		env.Create(pod)
		request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name}
	}
	issued, err := env.Client.CoreV1().ServiceAccounts("default").CreateToken(t.Context(), account, request, metav1.CreateOptions{})
	harness.Must(t, err)
	return issued.Status.Token
}

func TestGatewayServiceAccounts(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.NeedKubernetes("1.30", "ownNodeOnly")
	env.Create(fixture.Node("a"), fixture.Node("b"))
	useGatewaySenders(t, env,
		"  - {name: agent, serviceAccount: default/agent, ownNodeOnly: true, taints: [example.com/t], effects: [NoExecute]}\n",
		"  - {name: controller, serviceAccount: default/controller, "+gatewayKeys+"}\n")
	env.StartSync()
	gateway := env.Start(install.Gateway, "LABELSYNC_LOG_LEVEL=debug")
	caller := callGateway(t, gateway, "")
	controller := caller.with(agentToken(t, env, "controller", "", "labelsync"))

	outage := env.Proxy.Fail(kube.Match{Resource: "tokenreviews"}, http.StatusInternalServerError)
	controller.set("c", "b", gatewayLabel).is(http.StatusServiceUnavailable, "TokenReview")
	outage.End()
	controller.set("c", "b", gatewayLabel).stored()
	caller.with(agentToken(t, env, "controller", "", "elsewhere")).get("/v1/claims").is(http.StatusUnauthorized, "audience")
	caller.with(agentToken(t, env, "stranger", "", "labelsync")).get("/v1/claims").is(http.StatusUnauthorized)
	caller.with(controller.token[:len(controller.token)-8]).get("/v1/claims").is(http.StatusUnauthorized)
	caller.with(agentToken(t, env, "agent", "", "labelsync")).release("drain").is(http.StatusForbidden, "bound to a Pod")

	const evacuate = `"taints":[{"key":"example.com/t","effect":"NoExecute"}]`
	a, b := caller.with(agentToken(t, env, "agent", "a", "labelsync")), caller.with(agentToken(t, env, "agent", "b", "labelsync"))
	a.set("drain", "a", evacuate).stored()
	drained := env.WaitNode("a", is.Tainted("example.com/t:NoExecute"))

	b.set("other", "a", evacuate).is(http.StatusForbidden, "ownNodeOnly")
	b.post(gatewayEvent(api.ClaimSetType, `{"name":"other","node":{"selector":"kubernetes.io/hostname"}}`)).is(http.StatusForbidden, "ownNodeOnly")
	b.set("drain", "b", evacuate).is(http.StatusForbidden, "another Node's")
	b.release("drain").is(http.StatusForbidden, "another Node's")
	b.post(gatewayEvent(api.ClaimsReplaceType, `{"prefix":"","claims":[],"force":true}`)).stored()
	b.get("/v1/claims/drain").is(http.StatusNotFound)
	if own, others := a.claims(), b.claims(); own != "drain" || others != "" {
		t.Errorf("a has the claims %q, and b has %q", own, others)
	}
	controller.set("later", "a", gatewayLabel).stored()
	env.WaitNode("a", is.Labelled("example.com/a", "1"))
	env.CheckAlways(drained, is.Tainted("example.com/t:NoExecute"))

	a.release("drain").stored()
	env.WaitNode("a", is.NotTainted("example.com/t"))
	for _, token := range []string{a.token, controller.token} {
		if leaks := gateway.LogLines(token[len(token)-40:]); len(leaks) > 0 {
			t.Errorf("the log has a token: %q", leaks)
		}
	}
}

func TestGatewayWhileAPIServerIsDown(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Create(fixture.Node("n"))
	useGatewaySenders(t, env, gatewaySender("ops", gatewayKeys))
	env.Grant(install.Gateway, install.Rights(install.Gateway))
	env.StartSync()
	applyEventRule(t, env, "fence", `senders: [ops], type: fault, node: {name: data.node}, taints: [{key: example.com/t, effect: NoSchedule}]`)

	env.Plane.StopAPIServer()
	ops := callGateway(t, env.Start(install.Gateway), "ops")
	ops.set("c", "n", gatewayLabel).stored()
	ops.webhook("fault", `{"node":"n"}`).stored()

	harness.Must(t, env.Plane.StartAPIServer(t.Context()))
	env.WaitNode("n", is.Labelled("example.com/a", "1"), is.Tainted("example.com/t:NoSchedule"))
}
