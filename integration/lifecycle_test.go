package integration

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/broker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/integration/harness/proxy"
)

func TestStandbyWatcherTakesOver(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	machine := joinTiered(env, "n", "1")
	first, _ := env.StartSync()
	env.WaitNode("n", inTier("1"))

	second := env.Start(install.Watcher)
	first.Stop()
	retier(env, machine, "2", ourTaint)
	env.WaitNode("n", inTier("2"))

	// To the standby a frozen leader is a crashed one, but this one comes back.
	third := env.Start(install.Watcher)
	second.Freeze()
	third.WaitLog(`"msg":"leading"`)
	retier(env, machine, "3")
	latest := env.WaitNode("n", inTier("3"))
	second.Thaw()
	second.WaitLog("no longer leading")
	env.Settle()
	second.Stop()
	if terms := len(second.LogLines(`"msg":"leading"`)); terms != 1 || len(third.LogLines("no longer leading")) > 0 {
		t.Errorf("the thawed watcher took the Lease from its successor: it had %d terms", terms)
	}
	lease, err := env.Client.CoordinationV1().Leases(install.Namespace).Get(t.Context(), "labelsync-watcher", metav1.GetOptions{})
	harness.Must(t, err)
	if *lease.Spec.HolderIdentity == "" {
		t.Error("the thawed watcher released its successor's Lease")
	}
	env.CheckUnchanged(latest)
}

func TestServicesWaitForNATSAndTheAPIServer(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(harness.NewCluster(t), harness.NewNATS(t, broker.Config{}))
	env.Create(fixture.Cluster(fixture.ClusterName))
	joinTiered(env, "n", "1")
	outage := env.Proxy.Fail(kube.Match{}, http.StatusServiceUnavailable)

	services := []*harness.Service{env.Launch(install.Worker), env.Launch(install.Watcher)}
	impatient := []*harness.Service{env.Launch(install.Worker), env.Launch(install.Watcher)}
	for _, service := range slices.Concat(services, impatient) {
		service.WaitLog("NATS", env.NATS.Servers[0].Address)
		if _, err := service.Get(t.Context(), "/healthz"); err != nil {
			t.Errorf("%s is not healthy while it waits: %v", service.Name, err)
		}
		if _, err := service.Get(t.Context(), "/readyz"); err == nil {
			t.Errorf("%s is ready without NATS", service.Name)
		}
	}
	for _, service := range impatient {
		service.Stop()
	}

	harness.Must(t, env.NATS.Start(t.Context()))
	services[1].WaitLog(proxy.FailureMessage)
	outage.End()
	env.WaitNode("n", inTier("1"), is.Ungated())
	for _, service := range services {
		service.WaitReady()
		// On a slow machine the outage lasts long enough for a changed text to be logged too.
		_, cause, _ := strings.Cut(service.WaitLog("does not work yet", env.NATS.Servers[0].Address), `"level"`)
		checkLoggedOnce(t, service, cause)
		if lines := service.LogLines(`"level":"ERROR"`); len(lines) > 0 {
			t.Errorf("%s took its start for a fault: %q", service.Name, lines)
		}
		service.Stop()
	}
}

func TestWorkerFinishesItsWriteOnSIGTERM(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	hold := env.Proxy.Hold(harness.NodeWrites("n"))
	joinTiered(env, "n", "1")
	_, worker := env.StartSync()
	env.WaitCaught(hold, 1)

	worker.Signal(syscall.SIGTERM)
	worker.WaitLog("stopping")
	env.Release(hold)
	if code := worker.WaitExit(); code != 0 {
		t.Errorf("exit code %d, want 0", code)
	}
	env.CheckNode("n", inTier("1"))
}

func TestKilledWorkersChangeStillLands(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	hold := env.Proxy.HoldNext(harness.NodeWrites("n"))
	joinTiered(env, "n", "1")
	_, worker := env.StartSync()
	env.WaitCaught(hold, 1)
	worker.Kill()
	env.Start(install.Worker)
	env.WaitNode("n", inTier("1"))
}

func TestAllRunsOnAnEmbeddedNATS(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(harness.NewCluster(t), nil)
	env.Create(fixture.Cluster(fixture.ClusterName))
	machine := joinTiered(env, "n", "1", ourTaint)
	all := env.Start(install.All)
	env.WaitNode("n", inTier("1"), is.Tainted(ourTaint), is.Ungated())
	if address := strings.TrimPrefix(all.URL("nats"), "http://"); !strings.HasPrefix(address, "127.0.0.1:") {
		t.Errorf("the embedded NATS listens on %s, want loopback", address)
	} else if _, err := nats.Connect(address); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("connecting to the embedded NATS without its token gave %v", err)
	}
	all.Stop()

	retier(env, machine, "2")
	all = env.Start(install.All)
	env.WaitNode("n", inTier("2"), is.NotTainted(ourTaint))
	all.Stop()

	if result := env.Run("version"); result.ExitCode != 0 || strings.TrimSpace(result.Stdout) == "" {
		t.Errorf("labelsync version gave %+v", result)
	}
}

func TestDryRunReportsAndWritesNothing(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	joinTiered(env, "n", "1", ourTaint)
	bare := env.Node("n")
	// The watcher's setting must be enough: this worker has none.
	env.Start(install.Worker)
	watcher := env.Start(install.Watcher, "LABELSYNC_DRY_RUN=true")
	checkReported(t, env, watcher, "n", "DryRun", tierLabel)
	env.Drain()
	waitQueueLength(t, env.JetStream(), 0)
	env.CheckUnchanged(bare)
}
