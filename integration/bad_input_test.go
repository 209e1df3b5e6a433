package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

func TestBadSettingStopsTheStartWithItsName(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	missing := filepath.Join(t.TempDir(), "missing")
	for _, bad := range []struct {
		command                   install.Command
		variable, value, expected string
	}{
		{install.Watcher, "LABELSYNC_MACHINES", "on", "observe"},
		{install.Watcher, "LABELSYNC_MACHINE_LABELS", "example.com/(", "regular expression"},
		{install.Watcher, "LABELSYNC_MACHINE_CLUSTER", "main", "NAMESPACE/NAME"},
		{install.Watcher, "LABELSYNC_MACHINE_KUBECONFIG", missing, "no such file"},
		{install.Watcher, "LABELSYNC_NAMESPACE", "Not_A_Name", "namespace"},
		{install.Watcher, "LABELSYNC_DRY_RUN", "perhaps", "true or false"},
		{install.Worker, "LABELSYNC_WORKER_CONCURRENCY", "0", "from 1"},
		{install.Worker, "LABELSYNC_WORKER_CONCURRENCY", "many", "number"},
		{install.Worker, "LABELSYNC_NATS_URL", "", "nats://"},
		{install.Worker, "LABELSYNC_NATS_URL", "http://127.0.0.1:1", "nats://"},
		{install.Worker, "LABELSYNC_NATS_REPLICAS", "9", "1 to 5"},
		{install.Worker, "LABELSYNC_NATS_CREDS_FILE", missing, "credentials"},
		{install.Worker, "KUBECONFIG", missing, missing},
		{install.All, "LABELSYNC_INSTANCE", "a.b", "expected"},
		{install.All, "LABELSYNC_LOG_LEVEL", "loud", "debug"},
		{install.All, "LABELSYNC_OPS_ADDR", "9090", "HOST:PORT"},
		{install.All, "LABELSYNC_OPS_ADDR", env.NATS.Servers[0].Address, "in use"},
	} {
		service := env.Launch(bad.command, bad.variable+"="+bad.value)
		if code := service.WaitExit(); code != 1 || len(service.LogLines(bad.variable, bad.expected)) != 1 {
			t.Errorf("%s=%s: want exit code 1 and one line that names it and %q, got %d and:\n%s", bad.variable, bad.value, bad.expected, code, service.Tail(5))
		}
	}
}

func TestMissingPermissionIsNamedAndOutwaited(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	machine := joinTiered(env, "n", "start", ourTaint)
	watcher, worker := env.StartSync()
	synced := env.WaitNode("n", inTier("start"))

	env.Grant(install.Worker, kube.Rights{})
	retier(env, machine, "patch", ourTaint)
	checkReported(t, env, watcher, "n", "WriteFailed", "cannot patch", env.User(install.Worker))
	env.CheckUnchanged(synced)
	env.Grant(install.Worker, install.Rights(install.Worker))
	env.WaitNode("n", inTier("patch"))
	checkLoggedOnce(t, watcher, "cannot patch")

	for _, resource := range []string{"leases", "nodes", "customresourcedefinitions", "clusters"} {
		watcher.Stop()
		env.Grant(install.Watcher, install.Rights(install.Watcher).Without(resource))
		retier(env, machine, resource, ourTaint)
		mark := env.MarkAudit()
		watcher = env.Launch(install.Watcher)
		var denial struct{ Time string }
		line := watcher.WaitLog("forbidden", resource)
		harness.Must(t, json.Unmarshal([]byte(line), &denial))
		_, message, _ := strings.Cut(line, denial.Time)
		harness.Eventually(t, "the watcher to be refused again", func() error {
			refused := slices.DeleteFunc(env.RequestsSince(mark).Where(kube.Match{Resource: resource}), func(r kube.Request) bool { return r.Code != http.StatusForbidden })
			if len(refused) < 3 {
				return fmt.Errorf("%d refusals so far", len(refused))
			}
			return nil
		})
		if resource == "nodes" {
			watcher.WaitMetric(1, "labelsync_unserved_clusters")
		}
		env.Grant(install.Watcher, install.Rights(install.Watcher))
		env.WaitNode("n", inTier(resource))
		harness.Eventually(t, "the cluster to count as served", func() error {
			if unserved := watcher.Metric("labelsync_unserved_clusters"); unserved > 0 {
				return fmt.Errorf("%v are not", unserved)
			}
			return nil
		})
		checkLoggedOnce(t, watcher, message)
	}
	env.CheckAlways(synced, is.Tainted(ourTaint))
	worker.Stop()
}

func TestUnreadableEventIsNamedAndDropped(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	machine := joinTiered(env, "n", "1", ourTaint)
	watcher := env.Start(install.Watcher)
	js := env.JetStream()
	good := waitingWork(t, js, "n")
	worker := env.Start(install.Worker, "LABELSYNC_WORKER_CONCURRENCY=1")
	synced := env.WaitNode("n", inTier("1"))
	env.Settle()

	newer := maps.Clone(good.Header)
	newer.Set("ce-type", "io.labelsync.node.work.v4")
	for i, bad := range []struct {
		header nats.Header
		data   []byte
		cause  string
	}{
		{nil, []byte("not an event"), "ce-type"},
		{good.Header, good.Data[:len(good.Data)/2], "cannot decode"},
		{good.Header, nil, "cannot decode"},
		{newer, good.Data, "newer version"},
	} {
		deliverWork(t, js, &nats.Msg{Subject: good.Subject, Header: bad.header, Data: bad.data})
		if lines := worker.LogLines(`"level":"ERROR"`); len(lines) != i+1 || !strings.Contains(lines[i], bad.cause) {
			t.Fatalf("after bad event %d, want one more error that says %q, got %q", i+1, bad.cause, lines)
		}
	}
	env.Settle()
	env.CheckUnchanged(synced)
	retier(env, machine, "2", ourTaint)
	env.WaitNode("n", inTier("2"), is.Tainted(ourTaint))
	watcher.Stop()
	worker.Stop()
}
