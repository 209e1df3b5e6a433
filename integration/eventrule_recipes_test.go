package integration

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/process"
	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
)

func eventRecipe(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../deploy/recipes/events", file))
	harness.Must(t, err)
	return string(text)
}

// startEventRecipes runs labelsync with the recipes' senders and rules. A sender has its folder's name.
func startEventRecipes(t *testing.T, env *harness.Env, recipes ...string) gatewayCaller {
	t.Helper()
	var senders []string
	for _, name := range recipes {
		digest := fmt.Sprintf("%x", sha256.Sum256([]byte(gatewayToken(name))))
		senders = append(senders, strings.NewReplacer("senders:\n", "", "REPLACE_ME", digest).Replace(eventRecipe(t, name+"/senders.yaml")))
	}
	useGatewaySenders(t, env, senders...)
	all := env.Start(install.All)
	for _, name := range recipes {
		waitEventRule(t, env, env.Apply(eventRecipe(t, name+"/rule.yaml"))[0].GetName(), v1alpha1.ReasonActive, "")
	}
	return callGateway(t, all, recipes[0])
}

func TestEventRecipes(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(harness.NewCluster(t), nil)
	spot, scaleSet := fixture.Node("spot"), fixture.Node("vm")
	spot.Spec.ProviderID = "aws:///eu-west-1b/i-0a7c41e95b2d83f60"
	scaleSet.Spec.ProviderID = "azure:///subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/prod-nodes" +
		"/providers/Microsoft.Compute/virtualMachineScaleSets/batch/virtualMachines/3"
	env.Create(spot, scaleSet)
	for i := range 5 {
		env.Create(fixture.Node(fmt.Sprint("worker-", i+1)))
	}
	caller := startEventRecipes(t, env, "alertmanager", "aws-spot", "azure-health", "falco", "racks")

	caller.webhook("alertmanager", eventRecipe(t, "alertmanager/payload.json")).stored()
	env.WaitNode("worker-1", is.Tainted("alerts.example.com/fenced:NoSchedule"))

	caller.as("aws-spot").webhook("eventbridge", eventRecipe(t, "aws-spot/payload.json")).stored()
	env.WaitNode("spot", is.Tainted("spot.example.com/interruption:NoSchedule"), is.Labelled("spot.example.com/interruption", "terminate"))

	azure, outage := caller.as("azure-health"), eventRecipe(t, "azure-health/payload.json")
	azure.batch(outage).stored()
	env.WaitNode("vm", is.Tainted("health.example.com/azure:NoSchedule"), is.Labelled("health.example.com/azure", "Unavailable"))
	var claims api.ClaimList
	harness.Must(t, json.Unmarshal([]byte(azure.get("/v1/claims").body), &claims))
	if left := time.Until(claims.Claims[0].Expires); left < 7*24*time.Hour {
		t.Errorf("a VM that stays degraded is freed after %s", left)
	}
	recovery := strings.NewReplacer("b83d5c10", "00000001", "T10:00", "T10:05", "PROD-NODES", "Prod-Nodes", `"Unavailable"`, `"Available"`).Replace(outage)
	azure.post(recovery).stored()
	azure.post(strings.Replace(outage, "b83d5c10", "00000002", 1)).counts(api.Result{Stale: 1})

	headers := strings.Split(strings.TrimSpace(eventRecipe(t, "falco/payload.headers")), "\n")
	finding := func(source string) gatewayAnswer {
		payload := strings.Replace(eventRecipe(t, "falco/payload.json"), "syscall", source, 1)
		return caller.with("").do(http.MethodPost, "/v1/events?access_token="+gatewayToken("falco"), payload, headers...)
	}
	finding("aws_cloudtrail").counts(api.Result{Unmatched: 1})
	finding("syscall").stored()
	env.WaitNode("worker-2", is.Tainted("security.example.com/quarantined:NoSchedule"),
		is.Annotated("security.example.com/rule", "Kernel module loaded from a container"))

	for sender, note := range map[string]string{
		"alertmanager": "DiskErrors: sda reports errors", "aws-spot": "EC2 Spot Instance Interruption Warning: terminate",
		"azure-health": "Azure Resource Health: Unavailable", "falco": "Falco: Kernel module loaded from a container",
	} {
		caller.as(sender).get("/v1/claims").is(http.StatusOK, fmt.Sprintf(`"note":%q`, note))
	}

	caller.as("racks").webhook("racks", eventRecipe(t, "racks/payload.json")).counts(api.Result{Stored: 2})
	env.WaitNode("worker-4", is.Labelled("topology.example.com/rack", "r07"), is.Labelled("topology.example.com/room", "hall-b"))
	inventory := eventRecipe(t, "racks/replace.json")
	caller.as("racks").post(inventory).stored()
	env.WaitNode("worker-5", is.Labelled("topology.example.com/rack", "r03"))
	described, err := readOpenAPI()
	harness.Must(t, err)
	harness.Must(t, described.validate(inventory, "schemas", "Event"))
}

func TestRealAlertmanagerFencesAndFrees(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t)
	program, err := exec.LookPath("prometheus-alertmanager")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs Debian's prometheus-alertmanager, which .ci/install-alertmanager installs")
	}
	harness.Must(t, err)
	env := harness.NewEnv(cluster, nil)
	env.Create(fixture.Node("n"))
	caller := startEventRecipes(t, env, "alertmanager")

	var paged atomic.Bool
	pager := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { paged.Store(true) }))
	t.Cleanup(pager.Close)
	dir := t.TempDir()
	tokenFile, configFile := filepath.Join(dir, "token"), filepath.Join(dir, "alertmanager.yaml")
	config := strings.NewReplacer(
		"http://labelsync-gateway.labelsync-system:8080", caller.url, "/etc/alertmanager/secrets/labelsync/token", tokenFile,
		"  receiver: default\n", "  receiver: default\n  group_wait: 1s\n", "- name: default\n", "- {name: default, webhook_configs: [{url: '"+pager.URL+"'}]}\n",
	).Replace(eventRecipe(t, "alertmanager/alertmanager.yaml"))
	if !strings.Contains(config, "url: "+caller.url) {
		t.Fatalf("the recipe's URL was not replaced:\n%s", config)
	}
	harness.Must(t, os.WriteFile(tokenFile, []byte(caller.token+"\n"), 0o600))
	harness.Must(t, os.WriteFile(configFile, []byte(config), 0o600))
	address, err := process.ReserveAddress(t.Context())
	harness.Must(t, err)
	alertmanager, err := process.Start("alertmanager", program,
		[]string{"--config.file=" + configFile, "--storage.path=" + dir, "--web.listen-address=" + address, "--cluster.listen-address="}, nil)
	harness.Must(t, err)
	t.Cleanup(alertmanager.Kill)
	harness.Must(t, alertmanager.Until(t.Context(), "Alertmanager to be ready", func() error {
		_, err := process.Get(t.Context(), address, "/-/ready")
		return err
	}))

	began := time.Now().Add(-time.Minute)
	alertUntil := func(end time.Time) {
		alert := fmt.Sprintf(`[{"labels":{"alertname":"DiskErrors","fence":"true","node":"n"},"startsAt":%q,"endsAt":%q}]`,
			began.Format(time.RFC3339), end.Format(time.RFC3339))
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/api/v2/alerts", strings.NewReader(alert))
		harness.Must(t, err)
		request.Header.Set("Content-Type", "application/json")
		response, err := caller.client.Do(request)
		harness.Must(t, err)
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Fatalf("Alertmanager answered %s", response.Status)
		}
	}
	alertUntil(time.Now().Add(time.Hour))
	env.WaitNode("n", is.Tainted("alerts.example.com/fenced:NoSchedule"))
	harness.Eventually(t, "the default receiver to get the alert too", func() error {
		if !paged.Load() {
			return errors.New("it has not")
		}
		return nil
	})
	alertUntil(time.Now())
	env.WaitNode("n", is.NotTainted("alerts.example.com/fenced"), is.NotLabelled("alerts.example.com/fenced"))
}
