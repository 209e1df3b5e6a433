package faults_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/labelsync/labelsync/integration/faults/workload"
	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/binaries"
	"github.com/labelsync/labelsync/integration/harness/containers"
	"github.com/labelsync/labelsync/integration/harness/containers/images"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

const (
	proxyHost        = "apiproxy"
	proxyControlPort = 8080
)

var replicas = map[install.Command]int{install.Watcher: 2, install.Worker: 3, install.Gateway: 2}

// rig is a whole installation in containers, with the workload.
type rig struct {
	*containers.Stack
	t        *testing.T
	proxy    *containers.Container
	services map[install.Command][]*containers.Container
	js       jetstream.JetStream
	load     *workload.Fleet
	// second is the fleet's other cluster, which labelsync reaches with no proxy.
	second *containers.ControlPlane
	// backups has a copy of each NATS server's store.
	backups map[*containers.Container][]byte

	mu sync.Mutex
	// struck counts the faults by name, and timings has every measurement of each deadline.
	struck  map[string]int
	timings map[deadline][]time.Duration
}

func newRig(t *testing.T, seed uint64, pace time.Duration) *rig {
	t.Helper()
	ctx := t.Context()
	r := &rig{
		Stack: containers.NewStack(t, containers.NATSConfig{Servers: 3, JetStream: storeLimits}), t: t,
		services: map[install.Command][]*containers.Container{}, struck: map[string]int{}, timings: map[deadline][]time.Duration{},
	}
	t.Cleanup(func() { r.reviewLogs(context.WithoutCancel(ctx)) })
	conn, err := nats.Connect(r.NATS.URL(), nats.MaxReconnects(-1), nats.ReconnectWait(200*time.Millisecond),
		nats.PingInterval(time.Second), nats.ReconnectBufSize(-1), nats.IgnoreDiscoveredServers())
	harness.Must(t, err)
	t.Cleanup(conn.Close)
	r.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(2*time.Second))
	harness.Must(t, err)
	var starting errgroup.Group
	starting.Go(func() (err error) {
		r.second, err = r.StartNamedControlPlane(ctx, "second-")
		return err
	})
	starting.Go(func() error { return r.startProxy(ctx) })
	starting.Go(func() error { return r.createSmallStreams(ctx) })
	harness.Must(t, starting.Wait())
	harness.Must(t, r.createClusters(ctx))
	harness.Must(t, r.startServices(ctx))
	harness.Must(t, r.awaitReady(ctx))

	doors := []workload.Door{workload.Inbox(r.js)}
	for _, gateway := range r.services[install.Gateway] {
		doors = append(doors, workload.Gateway(gateway.Name, gatewayURL(gateway)))
	}
	r.load, err = workload.New(ctx, workload.Options{
		Seed: seed, Pace: pace, Management: r.Plane, Doors: doors, GatewayURL: gatewayURL(r.services[install.Gateway][0]), JetStream: r.js,
		Clusters: []workload.Cluster{{Name: clusterNames[0], Plane: r.Plane}, {Name: clusterNames[1], Plane: r.second.Plane}},
		Command: func(ctx context.Context, args ...string) ([]byte, error) {
			return r.proxy.Exec(ctx, append([]string{"labelsync"}, args...)...)
		},
	})
	harness.Must(t, err)
	return r
}

func gatewayURL(gateway *containers.Container) string {
	return "http://" + gateway.Address(containers.GatewayPort)
}

// createClusters gives each Cluster an administrator's credentials, as Cluster API does.
func (r *rig) createClusters(ctx context.Context) error {
	first, firstErr := r.proxiedKubeconfig(ctx, "fleet", kube.Rights{Cluster: []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}}})
	// Admission lets kube.Admin do anything.
	second, secondErr := r.second.Kubeconfig(kube.User{Name: "fleet", Groups: kube.Admin.Groups})
	if err := errors.Join(firstErr, secondErr); err != nil {
		return err
	}
	for i, kubeconfig := range [][]byte{first, second} {
		cluster := fixture.Cluster(clusterNames[i])
		cluster.Labels = fixture.Labels{workload.ClusterLabel: cluster.Name}
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: cluster.Name + "-kubeconfig"}, Data: map[string][]byte{"value": kubeconfig}}
		if err := r.Plane.Create(ctx, secret, cluster); err != nil {
			return err
		}
	}
	return nil
}

// startProxy also makes the proxy's container the place for operators' commands: no fault strikes it.
func (r *rig) startProxy(ctx context.Context) error {
	program, buildErr := binaries.Own("integration/faults/apiproxy").ForImage(ctx)
	serving, err := r.Plane.Authority.IssueServer(proxyHost)
	admin, adminErr := r.Kubeconfig(kube.Admin)
	if err := errors.Join(buildErr, err, adminErr); err != nil {
		return err
	}
	const dir = containers.FilesDir
	r.proxy, err = r.Run(ctx, containers.Spec{
		Name: proxyHost, Image: images.Labelsync, Program: program, Ports: []int{proxyControlPort},
		Args:     []string{containers.APIServerURL, dir + "/ca.crt", dir + "/serving.crt", dir + "/serving.key"},
		Files:    map[string][]byte{"ca.crt": r.Plane.Authority.Cert, "serving.crt": serving.Cert, "serving.key": serving.Key, "admin": admin},
		Settings: []string{"KUBECONFIG=" + dir + "/admin", "LABELSYNC_NATS_URL=" + r.NATS.URLFor("cli")},
	})
	return err
}

func (r *rig) startServices(ctx context.Context) (err error) {
	r.Files["senders.yaml"] = workload.SendersFile(true)
	r.Settings = append(workload.GatewaySettings(), "LABELSYNC_FLEET=true", "LABELSYNC_SENDERS_FILE="+containers.FilesDir+"/senders.yaml")
	for command, count := range replicas {
		r.services[command] = make([]*containers.Container, count)
		if r.Files[string(command)], err = r.proxiedKubeconfig(ctx, string(command), install.FleetRights(command)); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for command, services := range r.services {
		for i := range services {
			group.Go(func() (err error) {
				services[i], err = r.Launch(ctx, command, "KUBECONFIG="+containers.FilesDir+"/"+string(command))
				return err
			})
		}
	}
	return group.Wait()
}

// proxiedKubeconfig signs in with a service account's token, which unlike a certificate passes through the proxy.
func (r *rig) proxiedKubeconfig(ctx context.Context, name string, granted kube.Rights) ([]byte, error) {
	user := kube.User{Name: "system:serviceaccount:" + install.Namespace + ":" + name}
	if err := errors.Join(
		r.Plane.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: name}}),
		r.Plane.Grant(ctx, user, install.Namespace, granted),
	); err != nil {
		return nil, err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(30 * 24 * 3600))}}
	token, err := r.Plane.Client.CoreV1().ServiceAccounts(install.Namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + proxyHost + ":6443", CertificateAuthorityData: r.Plane.Authority.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}

// awaitReady also fails if a service has exited of its own accord.
func (r *rig) awaitReady(ctx context.Context) error {
	for _, service := range slices.Concat(slices.Collect(maps.Values(r.services))...) {
		if err := service.AwaitPage(ctx, containers.OpsPort, "/readyz"); err != nil {
			return err
		}
	}
	return r.NATS.AwaitReady(ctx)
}

// reviewLogs fails the test if a service crashed, and keeps the whole logs of a failed test.
func (r *rig) reviewLogs(ctx context.Context) {
	logs := map[string]string{}
	for _, c := range r.Containers() {
		lines, _ := c.Lines(ctx)
		logs[c.Name] = strings.Join(lines, "\n")
		if strings.Contains(logs[c.Name], "\npanic: ") || strings.Contains(logs[c.Name], "\nfatal error: ") {
			r.t.Errorf("%s crashed", c.Name)
		}
	}
	if !r.t.Failed() {
		return
	}
	dir, err := os.MkdirTemp("", "labelsync-faults-")
	harness.Must(r.t, err)
	for name, text := range logs {
		harness.Must(r.t, os.WriteFile(filepath.Join(dir, name+".log"), fmt.Appendln(nil, text), 0o600))
	}
	r.t.Logf("the whole logs are in %s", dir)
}
