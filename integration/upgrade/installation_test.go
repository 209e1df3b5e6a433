package upgrade_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/broker"
	"github.com/labelsync/labelsync/integration/harness/chart"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/pkg/client"
)

// sender may name every key under example.com.
const sender = "bot"

func tokenOf(sender string) string { return "the-upgrade-tests-token-for-" + sender }

func digestOf(sender string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(tokenOf(sender))))
}

// mix says which version runs each part of an installation.
type mix struct {
	watcher, commands version
	// readers each run a worker and a gateway.
	readers []version
}

func only(v version) mix { return mix{watcher: v, commands: v, readers: []version{v}} }

// installation is an Env whose services and commands can be of different versions.
type installation struct {
	*harness.Env
	t  *testing.T
	js jetstream.JetStream

	commands          version
	watcher           *harness.Service
	workers, gateways []*harness.Service
	// requests counts those sent to the gateways, which take turns.
	requests int
}

// newInstallation gives the services the RBAC and NATS permissions of one version's chart.
func newInstallation(t *testing.T, cluster *harness.Cluster, permissions version) *installation {
	t.Helper()
	users, err := permissions.manifests().TestNATSConfig(chart.Instance)
	harness.Must(t, err)
	i := &installation{Env: harness.NewEnv(cluster, harness.StartNATS(t, broker.Config{Extra: users})), t: t}
	i.js = i.JetStream()
	for _, command := range []install.Command{install.Watcher, install.Worker, install.Gateway} {
		i.Grant(command, install.RightsIn(permissions.manifests(), command))
	}
	i.Create(fixture.Cluster(fixture.ClusterName))
	i.admitSender()
	return i
}

func (i *installation) admitSender() {
	i.useSenders(fmt.Sprintf(`senders: [{name: %s, tokenSHA256: %q, labels: ["example.com/*"], annotations: ["example.com/*"],
  taints: ["example.com/*"], cordon: true, budget: {fence: unlimited}}]`, sender, digestOf(sender)))
}

func (i *installation) useSenders(content string) {
	path := filepath.Join(i.t.TempDir(), "senders.yaml")
	harness.Must(i.t, os.WriteFile(path, []byte(content), 0o600))
	i.Set("LABELSYNC_SENDERS_FILE=" + path)
}

// as makes v the next process's binary, and returns the settings that sign it in to NATS.
func (i *installation) as(v version, natsUser string) []string {
	i.Install.Binary = v.binary(i.t)
	if i.NATS == nil {
		return nil
	}
	return []string{"LABELSYNC_NATS_URL=" + chart.SignIn(i.NATS.URL(), chart.Instance, natsUser)}
}

func (i *installation) launch(v version, command install.Command, settings ...string) *harness.Service {
	i.t.Helper()
	return i.Launch(command, append(i.as(v, string(command)), settings...)...)
}

// start launches the services, and hands the Lease over from a watcher that still runs.
func (i *installation) start(m mix) {
	i.t.Helper()
	previous := i.watcher
	i.commands, i.watcher = m.commands, i.launch(m.watcher, install.Watcher)
	i.watcher.WaitReady()
	if previous != nil {
		previous.Stop()
	}
	i.watcher.WaitMetric(1, "labelsync_leader")
	i.startReaders(m.readers...)
}

func (i *installation) startReaders(versions ...version) {
	i.t.Helper()
	for _, v := range versions {
		i.workers = append(i.workers, i.launch(v, install.Worker))
		i.gateways = append(i.gateways, i.launch(v, install.Gateway))
	}
	for n := range versions {
		i.workers[n].WaitReady()
		i.gateways[n].WaitReady()
	}
}

func (i *installation) stopReaders() {
	i.t.Helper()
	for n := range i.workers {
		i.workers[n].Stop()
		i.gateways[n].Stop()
	}
	i.workers, i.gateways = nil, nil
}

func (i *installation) invoke(args ...string) install.Result {
	i.t.Helper()
	return i.Invoke(install.Invocation{Args: args, Settings: i.as(i.commands, "cli")})
}

// run runs a command that must succeed.
func (i *installation) run(args ...string) {
	i.t.Helper()
	result := i.invoke(args...)
	if result.ExitCode != 0 {
		i.t.Fatalf("labelsync %q: %+v", args, result)
	}
}

// waitOutput returns a command's output once it has every one of parts.
func (i *installation) waitOutput(command string, parts ...string) (stdout string) {
	i.t.Helper()
	harness.Eventually(i.t, "labelsync "+command, func() error {
		result := i.invoke(strings.Fields(command)...)
		for _, part := range parts {
			if !strings.Contains(result.Stdout, part) {
				return fmt.Errorf("want %q, got %+v", part, result)
			}
		}
		stdout = result.Stdout
		return nil
	})
	return stdout
}

func (i *installation) gatewayURL() string {
	i.requests++
	return i.gateways[i.requests%len(i.gateways)].URL("gateway")
}

func (i *installation) client() *client.Client {
	return &client.Client{URL: i.gatewayURL(), Token: tokenOf(sender)}
}

// post sends a request that must be accepted. Like a real sender, it tries again after a 503.
func (i *installation) post(from, path, body string, headers ...string) (result api.Result) {
	i.t.Helper()
	url := i.gatewayURL() + path
	harness.Eventually(i.t, "the gateway to take "+body, func() error {
		request, err := http.NewRequestWithContext(i.t.Context(), http.MethodPost, url, strings.NewReader(body))
		harness.Must(i.t, err)
		if !request.URL.Query().Has("access_token") {
			request.Header.Set("Authorization", "Bearer "+tokenOf(from))
		}
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			request.Header.Set(name, value)
		}
		response, err := http.DefaultClient.Do(request)
		harness.Must(i.t, err)
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body)
		if response.StatusCode == http.StatusServiceUnavailable {
			return fmt.Errorf("%s: %s", response.Status, answer)
		}
		if response.StatusCode != http.StatusAccepted {
			i.t.Fatalf("the gateway answered %s to %s: %s", response.Status, body, answer)
		}
		result, err = api.ParseResult(response.Header.Get("Labelsync-Result"))
		return err
	})
	return result
}

const (
	plainJSON  = "Content-Type: application/json"
	structured = "Content-Type: application/cloudevents+json"
)

func (i *installation) send(event string) api.Result {
	i.t.Helper()
	return i.post(sender, "/v1/events", event, structured)
}

// publish sends an event over NATS.
func (i *installation) publish(event string) {
	i.t.Helper()
	_, err := i.js.Publish(i.t.Context(), "labelsync.in."+sender, []byte(event))
	harness.Must(i.t, err)
}

// event is written out, not built from pkg, so that it stays what a released sender sends.
func event(eventType string, at time.Time, data string) string {
	return fmt.Sprintf(`{"specversion":"1.0","id":%q,"source":"/upgrade","type":"io.labelsync.%s.v1","time":%q,"data":%s}`,
		rand.Text(), eventType, at.Format(time.RFC3339Nano), data)
}

// claimed is the label that setEvent wants, with the claim's name as its value.
const claimed = "example.com/claimed"

// setEvent sets the claim that has its Node's name, with further JSON fields.
func setEvent(node string, fields ...string) string {
	fields = append(fields, fmt.Sprintf(`"name":%[1]q,"node":{"name":%[1]q},"labels":{%[2]q:%[1]q}`, node, claimed))
	return event("claim.set", time.Now(), "{"+strings.Join(fields, ",")+"}")
}

func releaseEvent(name string) string {
	return event("claim.release", time.Now(), fmt.Sprintf(`{"name":%q}`, name))
}

// applyCR applies one of labelsync's objects, whose spec is in YAML's flow style.
func (i *installation) applyCR(kind, name, spec string) {
	i.t.Helper()
	i.Apply(fmt.Sprintf("apiVersion: labelsync.io/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", kind, name, spec))
}
