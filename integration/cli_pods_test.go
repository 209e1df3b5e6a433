package integration

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/broker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// podHost answers the API server as a kubelet does, with the test's own processes for Pods.
type podHost struct {
	env *harness.Env
	// address is where a Pod's port leads.
	address func(port int32) string
}

func (h podHost) PortForward(ctx context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", h.address(port))
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(conn, stream)
		_ = conn.Close()
	}()
	_, _ = io.Copy(stream, conn)
	return nil
}

func (h podHost) ExecInContainer(ctx context.Context, _, _, _ string, command []string, _ io.Reader, stdout, stderr io.WriteCloser, _ bool, _ <-chan remotecommand.TerminalSize, _ time.Duration) error {
	cmd, err := h.env.Install.Command(ctx, install.Invocation{Args: command[1:]})
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	return cmd.Run()
}

// join makes it the Node "host".
func (h podHost) join(t *testing.T) {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("/portForward/", func(w http.ResponseWriter, r *http.Request) {
		portforward.ServePortForward(w, r, h, "", "", &portforward.V4Options{}, time.Minute, time.Minute, portforward.SupportedProtocols)
	})
	mux.HandleFunc("/exec/", func(w http.ResponseWriter, r *http.Request) {
		remotecommand.ServeExec(w, r, h, "", "", "", r.URL.Query()["command"], &remotecommand.Options{Stdout: true, Stderr: true},
			time.Minute, time.Minute, remotecommand.SupportedStreamingProtocols)
	})
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	node := fixture.Node("host")
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(server.Listener.Addr().(*net.TCPAddr).Port)
	h.env.Create(node)
}

const chartNamespace = "by-chart"

// publishAsChart copies the running installation's Lease and state to chartNamespace, as the chart's Pods would have written them.
func publishAsChart(t *testing.T, env *harness.Env, leader string, replace *strings.Replacer) {
	t.Helper()
	harness.Must(t, env.Plane.EnsureNamespace(t.Context(), chartNamespace))
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: "labelsync-watcher"}}
	state := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: "labelsync-state"}}
	harness.Eventually(t, "the watcher's state", func() error {
		if err := env.Plane.Get(t.Context(), state); err != nil || strings.Contains(fmt.Sprint(state.Data), `"nats"`) {
			return err
		}
		return fmt.Errorf("it is %v", state.Data)
	})
	env.Get(lease)
	for key, value := range state.Data {
		state.Data[key] = replace.Replace(value)
	}
	lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new(leader+"_A1B2C3D4"), new(int32(3600))
	for _, meta := range []*metav1.ObjectMeta{&lease.ObjectMeta, &state.ObjectMeta} {
		*meta = metav1.ObjectMeta{Namespace: chartNamespace, Name: meta.Name, Labels: meta.Labels}
	}
	env.Create(lease, state)
}

func chartLabels(component string) fixture.Labels {
	return fixture.Labels{"app.kubernetes.io/name": "labelsync", "app.kubernetes.io/instance": "labelsync", "app.kubernetes.io/component": component}
}

// chartPod is Ready on the Node, or Pending if none is named.
func chartPod(name, component, node string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: chartNamespace, Name: name, Labels: chartLabels(component)},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "labelsync", Image: "labelsync"}}},
	}
	if node != "" {
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	}
	return pod
}

func TestCommandsReachTheChartsNATS(t *testing.T) {
	t.Parallel()
	const password = "a,b@c"
	users := fmt.Sprintf("authorization { users: [{user: cli, password: %q}, {user: other, password: other}] }\nno_auth_user: other", password)
	env := harness.NewEnv(harness.NewCluster(t), harness.StartNATS(t, broker.Config{Extra: users}))
	cli := terminal{t, env}
	podHost{env, func(int32) string { return env.NATS.Servers[0].Address }}.join(t)
	env.StartSync()
	publishAsChart(t, env, "labelsync-watcher-x", strings.NewReplacer(env.NATS.URL(), "nats://labelsync-nats-0.labelsync-nats:4222"))
	user := kube.User{Name: "on-call"}
	rights := kube.Rights{Local: []rbacv1.PolicyRule{{APIGroups: []string{"", "coordination.k8s.io"}, Resources: []string{"configmaps", "leases"}, Verbs: []string{"get"}}}}
	harness.Must(t, env.Plane.Grant(t.Context(), user, chartNamespace, rights))
	asUser := func(args ...string) install.Invocation {
		return findingNATS(append(args, "-n", chartNamespace, "--kubeconfig", env.Kubeconfig(user))...)
	}
	cli.require(1, findingNATS("history", "-n", chartNamespace)).shows("none of its Pods is running", "kubectl describe pods")

	pod := chartPod("labelsync-nats-1", "nats", "host")
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "SECRET_CLI", ValueFrom: &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "passwords"}, Key: "cli"},
	}}}
	env.Create(pod, chartPod("labelsync-nats-0", "nats", ""),
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: chartNamespace, Name: "passwords"}, StringData: map[string]string{"cli": password}})
	cli.require(1, asUser("history")).shows("on-call may not list pods, nor create pods/portforward, nor get secrets", "kubectl create role on-call-list-pods --namespace by-chart")
	for _, step := range []struct {
		rule  rbacv1.PolicyRule
		lacks string
	}{
		{rbacv1.PolicyRule{Resources: []string{"pods"}, Verbs: []string{"list"}}, "may not create pods/portforward, nor get secrets passwords there"},
		{rbacv1.PolicyRule{Resources: []string{"secrets"}, Verbs: []string{"get"}, ResourceNames: []string{"passwords"}}, "may not create pods/portforward there"},
		{rbacv1.PolicyRule{Resources: []string{"pods/portforward"}, Verbs: []string{"create"}}, ""},
	} {
		step.rule.APIGroups = []string{""}
		rights.Local = append(rights.Local, step.rule)
		harness.Must(t, env.Plane.Grant(t.Context(), user, chartNamespace, rights))
		if step.lacks != "" {
			cli.require(1, asUser("history")).shows(step.lacks).lacks(password)
		}
	}
	cli.require(0, asUser("claim", "set", "patch", "--node", "host", "--cordon", "--wait"))
	env.CheckNode("host", is.Cordoned(true))
	harness.Eventually(t, "the history", func() error { return cli.try(findingNATS("history", "-n", chartNamespace)).missing([]string{"cordon"}) })

	t.Log("a URL that is given needs none of those rights")
	env.Delete(pod)
	cli.run(0, "claim", "list", "-n", chartNamespace).shows("patch")
}

func TestCommandsReachTheNATSInASinglePod(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(harness.NewCluster(t), nil)
	podHost{env, func(port int32) string { return fmt.Sprint("127.0.0.1:", port) }}.join(t)
	env.Start(install.All)
	publishAsChart(t, env, "labelsync-all-0", strings.NewReplacer(env.Install.Home, t.TempDir()))
	env.Create(chartPod("labelsync-all-0", "all", "host"))
	terminal{t, env}.require(0, findingNATS("claim", "set", "patch", "--node", "host", "--cordon", "--wait", "-n", chartNamespace))
	env.CheckNode("host", is.Cordoned(true))
}
