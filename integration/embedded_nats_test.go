package integration

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/binaries"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/pkg/api"
)

// embeddedEnv has the Node n and the sender ops, and no NATS.
func embeddedEnv(t *testing.T) *harness.Env {
	t.Helper()
	env := harness.NewEnv(harness.NewCluster(t), nil)
	env.Create(fixture.Node("n"))
	useGatewaySenders(t, env, gatewaySender("ops", gatewayKeys))
	return env
}

// ownLabel is the members of a claim that wants the label example.com/NAME=1.
func ownLabel(name string) string { return fmt.Sprintf(`"labels":{"example.com/%s":"1"}`, name) }

func hasOwnLabel(name string) is.Check { return is.Labelled("example.com/"+name, "1") }

// waitUnready returns once /readyz fails with that cause.
func waitUnready(t *testing.T, service *harness.Service, cause string) {
	t.Helper()
	harness.Eventually(t, service.Name+" to be unready with "+cause, func() error {
		if _, err := service.Get(t.Context(), "/readyz"); err == nil || !strings.Contains(err.Error(), cause) {
			return fmt.Errorf("/readyz gives %v", err) //nolint:errorlint // it may be nil
		}
		return nil
	})
}

// startOnSmallDisk runs 'labelsync all' in a mount namespace of its own, with 16 MiB for
// its data. It returns the data folder as the test can reach it.
func startOnSmallDisk(t *testing.T, env *harness.Env) (all *harness.Service, dir string) {
	t.Helper()
	dir, wrapper := t.TempDir(), filepath.Join(t.TempDir(), "labelsync")
	script := fmt.Sprintf("#!/bin/sh\nexec unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=16m tmpfs \"$0\" && exec \"$@\"' %q", dir)
	if output, err := exec.CommandContext(t.Context(), "sh", "-c", script+" true").CombinedOutput(); err != nil {
		t.Skipf("this user may not mount a small file system in a namespace of its own: %v: %s", err, output)
	}
	binary, err := binaries.Labelsync()
	harness.Must(t, err)
	// A child that another test forks while this process has the script open would make it busy.
	harness.Must(t, exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\n' "$1" >"$0" && chmod +x "$0"`, wrapper, fmt.Sprintf(`%s %q "$@"`, script, binary)).Run())
	env.Install.Binary = wrapper
	defer func() { env.Install.Binary = "" }()
	all = env.Start(install.All, "LABELSYNC_DATA_DIR="+dir)
	return all, fmt.Sprintf("/proc/%d/root%s", all.PID(), dir)
}

func TestAllRecoversOnceItsFullDiskHasRoom(t *testing.T) {
	t.Parallel()
	env := embeddedEnv(t)
	all, dir := startOnSmallDisk(t, env)
	ops := callGateway(t, all, "ops")
	ops.set("before", "n", ownLabel("before")).stored()
	env.WaitNode("n", hasOwnLabel("before"))

	ballast := filepath.Join(dir, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 16<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	// A small claim would fit in the last page of its file.
	ops.set("refused", "n", fmt.Sprintf(`"annotations":{"example.com/a":%q}`, strings.Repeat("x", 32<<10))).is(http.StatusServiceUnavailable)
	waitUnready(t, all, "no space left on device")
	terminal{t, env}.until([]string{"status"}, "no space left on device")

	harness.Must(t, os.Remove(ballast))
	all.WaitLog("writing to the data folder", "works again")
	harness.Eventually(t, "a claim to be stored", func() error { return ops.set("after", "n", ownLabel("after")).check(http.StatusAccepted) })
	env.WaitNode("n", hasOwnLabel("before"), hasOwnLabel("after"))
	all.WaitReady()
	if got := ops.claims(); got != "after before" {
		t.Errorf("the claims are %q", got)
	}
	all.Stop()
}

func TestStandbyWithItsOwnDataFolderRefusesClaims(t *testing.T) {
	t.Parallel()
	env := embeddedEnv(t)
	leaderDir, standbyDir := filepath.Join(t.TempDir(), "data"), t.TempDir()
	leader := env.Start(install.All, "LABELSYNC_DATA_DIR="+leaderDir)
	callGateway(t, leader, "ops").set("first", "n", ownLabel("first")).stored()
	env.WaitNode("n", hasOwnLabel("first"))

	standby := env.Start(install.All, "LABELSYNC_DATA_DIR="+standbyDir)
	ops := callGateway(t, standby, "ops")
	ops.set("http", "n", ownLabel("http")).is(http.StatusServiceUnavailable, "standby with a data folder of its own", "LABELSYNC_NATS_URL")
	ops.get("/v1/claims").is(http.StatusServiceUnavailable, "standby")
	if page, err := standby.Get(t.Context(), "/readyz?verbose"); err != nil || !strings.Contains(string(page), "standby") {
		t.Errorf("the standby's /readyz?verbose gives %s, %v", page, err)
	}

	url, err := os.ReadFile(filepath.Join(standbyDir, "nats-url"))
	harness.Must(t, err)
	conn, err := nats.Connect(strings.TrimSpace(string(url)))
	harness.Must(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	harness.Must(t, err)
	_, err = js.Publish(t.Context(), "labelsync.in.ops", []byte(gatewayEvent(api.ClaimSetType, gatewayClaim("nats", "n", ownLabel("nats")))))
	harness.Must(t, err)
	waitRefusal(t, js, "ops", http.StatusServiceUnavailable, "standby")

	t.Log("on the standby's machine, the leader's path leads to the standby's folder")
	harness.Must(t, errors.Join(os.Rename(leaderDir, leaderDir+"-moved"), os.Symlink(standbyDir, leaderDir)))
	terminal{t, env}.require(1, findingNATS("claim", "set", "cli", "--node", "n", "--label", "example.com/cli=1")).shows("is a standby")
	harness.Must(t, errors.Join(os.Remove(leaderDir), os.Rename(leaderDir+"-moved", leaderDir)))

	t.Log("it still refuses after a restart with the API server down")
	standby.Stop()
	outage := env.Proxy.Fail(kube.Match{Verb: "get", Resource: "leases"}, http.StatusServiceUnavailable)
	standby = env.Launch(install.All, "LABELSYNC_DATA_DIR="+standbyDir)
	ops = callGateway(t, standby, "ops")
	ops.set("outage", "n", ownLabel("outage")).is(http.StatusServiceUnavailable, "only the leader's claims are applied")
	outage.End()

	leader.Stop()
	standby.WaitLog(`"msg":"leading"`)
	ops.set("second", "n", ownLabel("second")).stored()
	env.WaitNode("n", hasOwnLabel("second"))
	for _, refused := range []string{"http", "nats", "cli", "outage"} {
		if _, landed := env.Node("n").Labels["example.com/"+refused]; landed || strings.Contains(ops.claims(), refused) {
			t.Errorf("the refused claim %q was stored", refused)
		}
	}

	t.Log("the former leader refuses from its first request on")
	former := env.Launch(install.All, "LABELSYNC_DATA_DIR="+leaderDir)
	callGateway(t, former, "ops").set("late", "n", ownLabel("late")).is(http.StatusServiceUnavailable, "standby")
}

func TestOnlyAllTakesClaimsAfterACrashAndWithoutTheAPIServer(t *testing.T) {
	t.Parallel()
	env := embeddedEnv(t)
	all := env.Start(install.All)
	callGateway(t, all, "ops").set("first", "n", ownLabel("first")).stored()
	all.Kill()

	// The hold keeps the crashed process's name in the Lease, however slow the machine is.
	hold := env.Proxy.Hold(kube.Match{Verb: "update", Resource: "leases"})
	all = env.Start(install.All)
	ops := callGateway(t, all, "ops")
	ops.set("crash", "n", ownLabel("crash")).stored()
	outage := env.Proxy.Fail(kube.Match{}, http.StatusServiceUnavailable)
	waitUnready(t, all, "using the Lease")
	ops.set("outage", "n", ownLabel("outage")).stored()
	all.Kill()
	hold.End()

	all = env.Launch(install.All)
	callGateway(t, all, "ops").set("both", "n", ownLabel("both")).stored()
	outage.End()
	env.WaitNode("n", hasOwnLabel("first"), hasOwnLabel("crash"), hasOwnLabel("outage"), hasOwnLabel("both"))
}

func TestStandbyOnTheLeadersNATSTakesClaims(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Create(fixture.Node("n"))
	useGatewaySenders(t, env, gatewaySender("ops", gatewayKeys))
	env.Start(install.All).WaitLog(`"msg":"leading"`)
	callGateway(t, env.Start(install.All), "ops").set("standby", "n", ownLabel("standby")).stored()
	env.WaitNode("n", hasOwnLabel("standby"))
}
