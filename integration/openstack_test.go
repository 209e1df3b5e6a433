package integration

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
)

const (
	hostIDLabel    = "topology.openstack.org/host-id"
	openStackPolls = "labelsync_openstack_polls_total"
	lastGoodPoll   = "labelsync_openstack_last_success_timestamp_seconds"
)

func onHost(host string) is.Check { return is.Labelled(hostIDLabel, hostID(host)) }

// openStackEnv has a Node of the same name for each server, and everything running but the source.
func openStackEnv(t *testing.T, servers ...string) *harness.Env {
	t.Helper()
	env := harness.New(t)
	for _, id := range servers {
		env.Create(nodeWithID(id, "openstack:///"+id))
	}
	env.StartSync()
	env.Start(install.Gateway)
	return env
}

// settleOpenStack returns, once the claims published so far are on the Nodes, how many messages that was.
func settleOpenStack(t *testing.T, env *harness.Env) (messages uint64) {
	t.Helper()
	js := env.JetStream()
	harness.Eventually(t, "the gateway to take the claims", func() error {
		stream, err := js.Stream(t.Context(), "labelsync-in")
		if err != nil {
			return err
		}
		state := stream.CachedInfo().State
		if messages = state.LastSeq; state.Msgs > 0 {
			return fmt.Errorf("%d messages wait", state.Msgs)
		}
		return nil
	})
	env.Settle()
	return messages
}

func TestOpenStackFollowsMigration(t *testing.T) {
	t.Parallel()
	c := startCloud(t, map[string]cloudServer{
		"plain": {host: "a"}, "regional": {host: "b"}, "foreign": {host: "a"}, "preset": {host: "b"}, "no-node": {host: "a"}, "doomed": {host: "a"},
	})
	env := openStackEnv(t, "plain", "doomed")
	foreign, preset := nodeWithID("foreign", "openstack://RegionTwo/foreign"), nodeWithID("preset", "openstack:///preset")
	preset.Labels[hostIDLabel] = hostID("left-long-ago")
	env.Create(nodeWithID("regional", "openstack://"+cloudRegion+"/regional"), foreign, preset)
	first := env.Start(install.OpenStack, c.openrc()...)
	env.WaitNode("doomed", onHost("a"))
	env.WaitNode("regional", onHost("b"))
	env.WaitNode("preset", onHost("b"))
	backfilled := env.WaitNode("plain", onHost("a"))

	published := settleOpenStack(t, env)
	c.change(func() { c.listings, c.requests = 0, 0 })
	c.waitPolls(t, 3)
	c.change(func() {
		const pages = 4 // the last one is empty
		if c.requests > (c.listings+1)*pages {
			t.Errorf("%d polls took %d requests, want %d each", c.listings, c.requests, pages)
		}
	})
	if now := settleOpenStack(t, env); now != published {
		t.Errorf("polls that found no change published %d messages", now-published)
	}
	second := env.Start(install.OpenStack, c.openrc()...)
	settleOpenStack(t, env)
	env.CheckUnchanged(backfilled)

	c.change(func() { c.servers["plain"] = cloudServer{host: "b"} })
	migrated := env.WaitNode("plain", onHost("b"))
	env.EditNode("plain", func(node *corev1.Node) { delete(node.Labels, hostIDLabel) })
	env.WaitNode("plain", onHost("b"))
	env.CheckAlways(migrated, is.Either(onHost("b"), is.NotLabelled(hostIDLabel)))

	c.change(func() { c.servers["doomed"] = cloudServer{host: "a", deleted: true} })
	env.WaitNode("doomed", is.NotLabelled(hostIDLabel))
	first.Stop()
	second.Stop()
	c.change(func() { c.servers["no-node"] = cloudServer{host: "a", deleted: true} })
	env.Start(install.OpenStack, c.openrc()...)
	settleOpenStack(t, env)
	if listed := env.Run("claim", "list").Stdout; strings.Contains(listed, "doomed") || strings.Contains(listed, "no-node") || !strings.Contains(listed, "plain") {
		t.Errorf("the claims are\n%s", listed)
	}
	env.CheckUnchanged(foreign)

	wipeNATS(t, env)
	env.Delete(preset)
	env.Create(nodeWithID("preset", "openstack:///preset"))
	env.WaitNode("preset", onHost("b"))
}

func TestOpenStackFaultsRemoveNothing(t *testing.T) {
	t.Parallel()
	c := startCloud(t, map[string]cloudServer{"steady": {host: "a"}, "probe": {host: "a"}})
	env := openStackEnv(t, "steady", "probe")
	source := env.Start(install.OpenStack, append(c.openrc(), "LABELSYNC_OPENSTACK_TIMEOUT=3s")...)
	labelled := env.WaitNode("steady", onHost("a"))
	// recovers shows that the source still follows a migration.
	recovers := func(host string) {
		t.Helper()
		c.change(func() { c.fault, c.servers["probe"] = nil, cloudServer{host: host} })
		env.WaitNode("probe", onHost(host))
	}
	answering := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	for name, fault := range map[string]http.HandlerFunc{
		"429":       answering(http.StatusTooManyRequests, `{"overLimit":{}}`),
		"503":       answering(http.StatusServiceUnavailable, "<html>down</html>"),
		"no-list":   answering(http.StatusOK, "{}"),
		"cut-short": answering(http.StatusOK, `{"servers":[`),
		"circle":    answering(http.StatusOK, `{"servers":[{"id":"x"}],"servers_links":[{"rel":"next","href":"?marker=x"}]}`),
		"hang":      func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		failures := source.Metric(openStackPolls, "result=failure")
		c.change(func() { c.fault = fault })
		source.WaitMetric(failures+1, openStackPolls, "result=failure")
		if name == "503" {
			stalled := source.Metric(lastGoodPoll)
			source.WaitMetric(failures+3, openStackPolls, "result=failure")
			if now := source.Metric(lastGoodPoll); now != stalled || now == 0 {
				t.Errorf("the time of the last success went from %v to %v during failures", stalled, now)
			}
		}
		recovers(name)
	}
	source.WaitLog("polling Nova failed")

	c.change(func() { clear(c.tokens) })
	recovers("expired-token")
	for name, steady := range map[string]cloudServer{"cell-down": {host: "a", cellDown: true}, "shelved": {}} {
		c.change(func() { c.servers["steady"] = steady })
		c.waitPolls(t, 2)
		recovers(name)
	}
	settleOpenStack(t, env)
	env.CheckUnchanged(labelled)
	if leaks := source.LogLines("word>"); len(leaks) > 0 {
		t.Errorf("the password is in the log: %s", leaks)
	}
}

func TestOpenStackCredentials(t *testing.T) {
	t.Parallel()
	c := startCloud(t, map[string]cloudServer{})
	env := harness.New(t)
	file := filepath.Join(t.TempDir(), "clouds.yaml")
	harness.Must(t, os.WriteFile(file, fmt.Appendf(nil, `clouds:
  credential:
    auth_type: v3applicationcredential
    auth: {auth_url: %[1]q, application_credential_id: credential, application_credential_secret: %[2]q}
    cacert: %[3]q
  password:
    auth: {auth_url: %[1]q, username: reader, project_name: k8s, user_domain_name: Default}
    cacert: %[3]q
    region_name: RegionOne
  split:
    auth: {auth_url: %[1]q, username: reader, project_name: k8s, user_domain_name: Default}
    cacert: %[3]q
`, c.url+"/identity/v3", cloudSecret, c.caFile), 0o600))
	harness.Must(t, os.WriteFile(filepath.Join(filepath.Dir(file), "secure.yaml"), fmt.Appendf(nil, "clouds: {split: {auth: {password: %q}}}", cloudPassword), 0o600))
	env.Set("OS_CLIENT_CONFIG_FILE=" + file)

	for _, settings := range [][]string{
		{"OS_CLOUD=credential"},
		{"OS_CLOUD=split"},
		{"OS_CLOUD=password", "OS_PASSWORD=" + cloudPassword},
		append(c.openrc(), "OS_PASSWORD=", "OS_APPLICATION_CREDENTIAL_ID=credential", "OS_APPLICATION_CREDENTIAL_SECRET="+cloudSecret),
	} {
		source := env.Start(install.OpenStack, settings...)
		source.WaitMetric(1, lastGoodPoll)
		source.Stop()
	}
	for setting, cause := range map[string]string{"OS_CACERT=": "certificate", "OS_PASSWORD=wrong": "401", "OS_REGION_NAME=Elsewhere": "Elsewhere"} {
		source := env.Launch(install.OpenStack, append(c.openrc(), setting)...)
		source.WaitLog("polling Nova failed", cause)
		source.Stop()
	}
	for setting, cause := range map[string]string{
		"OS_AUTH_URL=": "OS_AUTH_URL", "OS_PASSWORD=": "OS_PASSWORD", "OS_CLOUD=missing": "OS_CLOUD", "OS_CACERT=" + file + ".missing": "OS_CACERT",
		"LABELSYNC_OPENSTACK_INTERVAL=0s": "LABELSYNC_OPENSTACK_INTERVAL", "LABELSYNC_FLEET=true": "LABELSYNC_OPENSTACK_CLUSTER",
	} {
		result := env.Invoke(install.Invocation{Args: []string{"openstack"}, Settings: append(c.openrc(), setting)})
		if result.ExitCode != 1 || !strings.Contains(result.Stderr, cause) {
			t.Errorf("%s gave %+v, want an error that names %s", setting, result, cause)
		}
	}
}
