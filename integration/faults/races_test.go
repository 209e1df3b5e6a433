package faults_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/labelsync/labelsync/integration/faults/checker"
	"github.com/labelsync/labelsync/integration/faults/workload"
	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/binaries"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/integration/harness/proxy"
)

var mutantsFlag = flag.Bool("mutants", false, "run TestMutants, which builds labelsync once for each mutant")

// TestRaces runs a fast workload on plain processes, where -race reaches labelsync
// too. Slow writes lose races, unreadable sources must remove nothing, and a restored
// NATS must bring nothing back.
func TestRaces(t *testing.T) {
	t.Parallel()
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		env := harness.New(t)
		// Workers may create Nodes, so that only the write itself keeps a deleted Node from coming back.
		rights := install.Rights(install.Worker)
		rights.Cluster = append(rights.Cluster, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"create"}})
		env.Grant(install.Worker, rights)
		race(t, env, 60*time.Millisecond, []workload.Cluster{{Name: fixture.ClusterName, Plane: env.Plane}}, env.Proxy)
	})
	t.Run("fleet", func(t *testing.T) {
		t.Parallel()
		env := harness.NewFleet(t)
		var clusters []workload.Cluster
		var proxies []*proxy.Proxy
		for i, cluster := range []*harness.Cluster{env.Cluster, harness.NewCluster(t)} {
			name := clusterNames[i]
			proxies = append(proxies, env.AddWorkload(fixture.Namespace+"/"+name, fixture.Labels{workload.ClusterLabel: name}, cluster).Proxy)
			clusters = append(clusters, workload.Cluster{Name: name, Plane: cluster.Plane})
		}
		race(t, env, 200*time.Millisecond, clusters, proxies[0])
	})
}

// race takes the proxy that carries the writes to the first cluster.
func race(t *testing.T, env *harness.Env, pace time.Duration, clusters []workload.Cluster, writes *proxy.Proxy) {
	ctx, js := t.Context(), env.JetStream()
	senders := filepath.Join(t.TempDir(), "senders.yaml")
	harness.Must(t, os.WriteFile(senders, workload.SendersFile(len(clusters) > 1), 0o600))
	watcher, _ := env.StartSync()
	env.Start(install.Worker)
	gateway := env.Start(install.Gateway, append(workload.GatewaySettings(), "LABELSYNC_SENDERS_FILE="+senders)...)
	if len(clusters) == 1 {
		// Until the first reads are done, a mutant can go wrong in ways that the checker has no name for.
		env.Settle()
	}
	load, err := workload.New(ctx, workload.Options{
		Seed: pickSeed(t), Pace: pace, Management: env.Plane, Clusters: clusters, GatewayURL: gateway.URL("gateway"), JetStream: js,
		Doors: []workload.Door{workload.Gateway(gateway.Name, gateway.URL("gateway")), workload.Inbox(js)},
		Command: func(ctx context.Context, args ...string) ([]byte, error) {
			result, err := env.Install.Run(ctx, install.Invocation{Args: args})
			if err == nil && result.ExitCode != 0 {
				err = fmt.Errorf("exit code %d: %s", result.ExitCode, result.Stderr)
			}
			return []byte(result.Stdout), err
		},
	})
	harness.Must(t, err)
	defer t.Log(load)

	// The actors do these too, but not in every short run.
	harness.Must(t, load.AwaitDamping(ctx, len(watcher.LogLines(newTerm))))
	harness.Must(t, load.Workloads[0].ChangeWhilePaused(ctx))
	hold := writes.Hold(harness.NodeWrites(workload.Doomed))
	harness.Must(t, load.Workloads[0].DeleteUnderWrite(ctx, func() { env.WaitCaught(hold, 1) }))
	env.Release(hold)
	harness.Must(t, load.Converge(ctx))

	var restore func() error
	harness.Must(t, load.BackingUp(ctx, func() (err error) {
		restore, err = env.NATS.Snapshot()
		return err
	}))
	failSource := func(ctx context.Context, resource string) {
		linger(ctx, 3*time.Second)
		unreadable := env.Proxy.Fail(kube.Match{Resource: resource}, http.StatusInternalServerError)
		defer unreadable.End()
		env.Proxy.CutWatches(kube.Match{Resource: resource})
		linger(ctx, 3*time.Second)
	}
	harness.Must(t, load.During(ctx, func(ctx context.Context) error {
		slow := writes.Delay(harness.NodeWrites(""), 150*time.Millisecond)
		defer slow.End()
		failSource(ctx, "machines")
		if err := errors.Join(load.Restoring(restore), env.NATS.Start(ctx)); err != nil {
			return err
		}
		failSource(ctx, "noderules")
		return nil
	}))
	harness.Must(t, load.Converge(ctx))
	harness.Must(t, load.BackedOff(ctx, len(watcher.LogLines(newTerm))))
	harness.Must(t, load.CheckHeld(ctx))
	harness.Must(t, load.ReleaseGreedy(ctx))
}

// TestMutants shows that the checker can fail: TestRaces must catch a labelsync
// that was built with one safeguard cut out of its source.
func TestMutants(t *testing.T) {
	if !*mutantsFlag {
		t.Skip("pass -mutants to run it")
	}
	root, err := binaries.Root()
	harness.Must(t, err)
	for _, mutant := range []struct{ name, file, old, new, violation string }{
		// A stale write undoes a rival's change or one of labelsync's own, whichever race comes first.
		{"no resourceVersion", "kube/writer/request.go", `json:"resourceVersion"`, `json:"-"`, checker.OnlyOurs + ": |" + checker.NeverBackwards + ": the "},
		{"no uid", "kube/writer/request.go", `json:"uid"`, `json:"-"`, checker.NeverBackwards + ": a deleted Node was created again"},
		{"unknown is empty", "plan/candidate.go", "s.Wants, s.Priority, s.Adopt = nil,", "s.State, s.Wants, s.Priority, s.Adopt = Active, nil,", checker.UnknownIsNotEmpty},
		{"no seal", "plan/seal.go", "ok && sealOf(record) == seal {", "ok {", checker.OnlyOurs + ": .*/quarantine"},
		{"no backoff", "../watcher/drift.go", "writesBeforeBackoff = 5", "writesBeforeBackoff = 5000", checker.NoFights},
		{"no precedence", "plan/candidate.go", "outranks(&a.Source, &b.Source)", "outranks(&b.Source, &a.Source)", checker.Shared + ": "},
		// The plan and the event that carries it each heed the label, so either would hide the loss of the other.
		{"no paused Nodes", "plan/seal.go", `protectedDomain + "/paused"`, `protectedDomain + "/other"`, checker.Paused + ": .* on a paused Node"},
		{"no paused sources", "planner/policy_pause.go", "c.PauseOf(cluster, id); covered {", "c.PauseOf(cluster, id); covered && false {", checker.Paused + ": .* went on to step"},
		{"no lasting overrides", "plan/resolve.go", "b.overrideOf(e.key); overridden {", "b.overrideOf(e.key); overridden && b.overrideStarts(e.key) {", checker.Overridden + ": "},
		{"no damping", "../watcher/loops.go", "if !decision.notBefore.After(now) {", "if true {", checker.NoLoops + ": "},
		{"no hold after a restore", "source/claims/evaluation.go", "findings.RequireApproval(result.source.ID, mayBeReleased)", "", checker.NeverBackwards + ": the claim "},
	} {
		t.Run(mutant.name, func(t *testing.T) {
			original := filepath.Join(root, "services", "internal", mutant.file)
			source, err := os.ReadFile(original)
			harness.Must(t, err)
			if count := strings.Count(string(source), mutant.old); count != 1 {
				t.Fatalf("%s has %s %d times, want once", mutant.file, mutant.old, count)
			}
			mutated, overlay := filepath.Join(t.TempDir(), "mutated.go"), filepath.Join(t.TempDir(), "overlay.json")
			replacements, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: mutated}})
			harness.Must(t, err)
			harness.Must(t, os.WriteFile(overlay, replacements, 0o600))
			harness.Must(t, os.WriteFile(mutated, []byte(strings.Replace(string(source), mutant.old, mutant.new, 1)), 0o600))
			goFlags, err := exec.CommandContext(t.Context(), "go", "env", "GOFLAGS").Output()
			harness.Must(t, err)

			races := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestRaces$/^cluster$", "-seed="+flag.Lookup("seed").Value.String())
			races.Env = append(os.Environ(), "GOFLAGS="+strings.TrimSpace(string(goFlags))+" -overlay="+overlay)
			output, _ := races.CombinedOutput()
			caught := regexp.MustCompile("(" + mutant.violation + ").*").Find(output)
			if caught == nil {
				t.Fatalf("the checker did not say %q:\n%s", mutant.violation, output)
			}
			t.Logf("caught: %s", caught)
		})
	}
}

// linger is how long a fault lasts. Nothing is expected to have happened by its end.
func linger(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
