package faults_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/faults/workload"
	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/integration/harness/proxy"
)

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
		rights.Cluster = append(rights.Cluster, install.DrainRules()...)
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
			drains := metav1.ObjectMeta{Name: "drains"}
			cluster.Create(&rbacv1.ClusterRole{ObjectMeta: drains, Rules: install.DrainRules()}, &rbacv1.ClusterRoleBinding{
				ObjectMeta: drains, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: drains.Name}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: harness.WorkloadUser}},
			})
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
	watcher, worker := env.StartSync()
	second := env.Start(install.Worker)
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
	harness.Must(t, load.Workloads[0].ReleaseUnderEviction(ctx, func() (thaw func()) {
		worker.Freeze()
		second.Freeze()
		return func() {
			worker.Thaw()
			second.Thaw()
		}
	}))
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

// linger is how long a fault lasts. Nothing is expected to have happened by its end.
func linger(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
