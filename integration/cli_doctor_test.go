package integration

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/broker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

func TestDoctorFindsEachFault(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(harness.NewPrivateCluster(t), harness.StartNATS(t, broker.Config{}))
	cli := terminal{t, env}
	cli.require(1, findingNATS("doctor")).shows("the CRD noderules.labelsync.io is missing fix: labelsync install", "no watcher of the installation", "NATS cannot be found")
	cli.run(1, "doctor", "--kubeconfig", env.Kubeconfig(kube.User{Name: "newcomer"})).shows("newcomer may not patch nodes", "kubectl create clusterrole")
	env.Create(fixture.Node("n"))
	rule := ruleYAML("mark", `nodeSelector: {}, labels: {example.com/mark: ours}`)
	cli.pipe(2, rule, "plan", "-f", "-").shows("add label example.com/mark=ours")
	cli.run(0, "install").shows("noderules.labelsync.io created", "nodegates.labelsync.io created", "eventrules.labelsync.io created")
	cli.run(0, "install").lacks("created", "configured")

	env.Start(install.Watcher)
	cli.until([]string{"doctor"}, "problem workers no worker is running", "fix: start 'labelsync worker'", "ok crds", "single replica", "LABELSYNC_NATS_REPLICAS=3")

	env.Grant(install.Worker, install.Rights(install.Worker).Without("nodes"))
	env.Start(install.Worker)
	env.Apply(rule)
	cli.until([]string{"doctor"}, `cannot patch resource "nodes"`, "fix: grant that user the missing permission", "ok workers")
	env.Grant(install.Worker, install.Rights(install.Worker))
	env.WaitNode("n", is.Labelled("example.com/mark", "ours"))
	cli.until([]string{"doctor", "--watcher-user", env.User(install.Watcher), "--worker-user", env.User(install.Worker)}, "0 problems, 2 warnings", "haltAbove", "has the rights for the watcher")
	env.Grant(install.Watcher, install.Rights(install.Watcher).Without("eventrules"))
	cli.until([]string{"doctor", "--watcher-user", env.User(install.Watcher)}, "may not get, list, watch eventrules.labelsync.io")
	env.Grant(install.Watcher, install.Rights(install.Watcher))

	call := atTerminal("doctor")
	call.Settings = append(call.Settings, "LABELSYNC_NATS_URL="+announceNATSVersion(t, env.NATS.Servers[0].Address, "2.9.10"))
	cli.try(call).shows("problem nats NATS 2.9.10 is too old", "fix: upgrade NATS")

	labels := fixture.Labels{"app.kubernetes.io/name": "labelsync", "app.kubernetes.io/component": "worker"}
	env.Create(&appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: "worker", Labels: labels},
		Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{ServiceAccountName: "unbound", Containers: []corev1.Container{{Name: "main", Image: "main"}}},
		}},
	})
	harness.Eventually(t, "a fight", func() error {
		_, err := env.Client.CoreV1().Nodes().Patch(t.Context(), "n", types.MergePatchType,
			[]byte(`{"metadata":{"labels":{"example.com/mark":"theirs"}}}`), metav1.PatchOptions{FieldManager: "rival-operator"})
		if err == nil && len(env.Reports("n", "Fight")) == 0 {
			err = errors.New("none is reported")
		}
		return err
	})
	cli.until([]string{"doctor"}, "problem rivals label example.com/mark", "rival-operator", "fix: stop the other writer", "system:serviceaccount:"+install.Namespace+":unbound may not patch nodes")
	cli.run(0, "explain", "n").shows("Fight: label example.com/mark", "rival-operator")
}

// announceNATSVersion relays one connection to a real server, with another version in its greeting.
func announceNATSVersion(t *testing.T, address, version string) (url string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	harness.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		server, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			return
		}
		defer server.Close()
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		fromServer, field := bufio.NewReader(server), regexp.MustCompile(`"version":"[^"]*"`)
		for err == nil {
			var line string
			if line, err = fromServer.ReadString('\n'); strings.HasPrefix(line, "INFO ") {
				line = field.ReplaceAllString(line, fmt.Sprintf(`"version":%q`, version))
			}
			_, _ = io.WriteString(client, line)
		}
	}()
	return "nats://" + listener.Addr().String()
}
