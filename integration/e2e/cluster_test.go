package e2e_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/binaries"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/process"
)

// cluster is one scenario's view of the cluster. Its methods fail the test.
type cluster struct {
	t      *testing.T
	client kubernetes.Interface
	// nodes are the three that take ordinary Pods.
	nodes []string
	root  string
}

// testNamespace holds the scenarios' own Pods.
const testNamespace = "e2e"

func connect(t *testing.T) *cluster {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv(kubeconfigVariable))
	harness.Must(t, err)
	config.QPS = -1
	c := &cluster{t: t}
	c.client, err = kubernetes.NewForConfig(config)
	harness.Must(t, err)
	c.root, err = binaries.Root()
	harness.Must(t, err)
	nodes, err := c.client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: "!node-role.kubernetes.io/control-plane"})
	harness.Must(t, err)
	for _, node := range nodes.Items {
		c.nodes = append(c.nodes, node.Name)
	}
	if len(c.nodes) != 3 {
		t.Fatalf("the scenarios need three Nodes outside the control plane, and the cluster has %v", c.nodes)
	}
	return c
}

func prepareCluster(t *testing.T) {
	c := connect(t)
	c.loadImages(senderImage, natsImage, todaysRepository+":"+imageTag)
	c.kubectl("apply", "-f", "integration/e2e/testdata/sender.yaml")
}

// newScenario shows the state of the cluster if the test fails.
func newScenario(t *testing.T) *cluster {
	c := connect(t)
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		for _, args := range []string{
			"get nodes,pods --all-namespaces --output wide",
			"events --all-namespaces --types Warning",
			"logs --namespace " + namespace + " --selector app.kubernetes.io/name=labelsync --prefix --tail 6 --ignore-errors",
		} {
			out, _ := c.command(kubectlPath, strings.Fields(args)...).CombinedOutput() // It prints its own failure.
			t.Logf("kubectl %s\n%s", args, out)
		}
	})
	return c
}

// command runs from the top of the checkout, and knows no cluster or labelsync but the scenarios'.
func (c *cluster) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.WithoutCancel(c.t.Context()), program, args...)
	cmd.Dir = c.root
	home, err := process.TempDir("home")
	harness.Must(c.t, err)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "KUBECONFIG=" + os.Getenv(kubeconfigVariable)}
	harness.Must(c.t, process.Bind(cmd))
	return cmd
}

// output returns what cmd printed, and an error that holds it too.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out)), err
}

func (c *cluster) run(cmd *exec.Cmd) string {
	c.t.Helper()
	out, err := output(cmd)
	harness.Must(c.t, err)
	return out
}

// hook runs the command in a variable, with the user's own environment.
func (c *cluster) hook(variable, argument string) {
	c.t.Helper()
	words := append(strings.Fields(os.Getenv(variable)), argument)
	cmd := c.command(words[0], words[1:]...)
	cmd.Env = os.Environ()
	c.run(cmd)
}

func (c *cluster) kubectl(args ...string) string {
	c.t.Helper()
	return c.run(c.command(kubectlPath, args...))
}

// apply gives a manifest to kubectl, and returns a function that deletes its objects.
func (c *cluster) apply(manifest string) (remove func()) {
	c.t.Helper()
	with := func(args ...string) {
		c.t.Helper()
		cmd := c.command(kubectlPath, append(args, "-f", "-")...)
		cmd.Stdin = strings.NewReader(manifest)
		c.run(cmd)
	}
	with("apply")
	return func() { with("delete", "--wait=false") }
}

func (c *cluster) readFile(path string) string {
	c.t.Helper()
	content, err := os.ReadFile(c.root + "/" + path)
	harness.Must(c.t, err)
	return string(content)
}

func (c *cluster) node(name string) *corev1.Node {
	c.t.Helper()
	node, err := c.client.CoreV1().Nodes().Get(c.t.Context(), name, metav1.GetOptions{})
	harness.Must(c.t, err)
	return node
}

func (c *cluster) waitNode(name string, checks ...is.Check) {
	c.t.Helper()
	harness.Eventually(c.t, "Node "+name, func() error { return is.All(checks...)(c.node(name)) })
}

func (c *cluster) checkNode(name string, checks ...is.Check) {
	c.t.Helper()
	if err := is.All(checks...)(c.node(name)); err != nil {
		c.t.Fatalf("Node %s: %v", name, err)
	}
}

func (c *cluster) pods(namespace, selector string) []corev1.Pod {
	c.t.Helper()
	list, err := c.client.CoreV1().Pods(namespace).List(c.t.Context(), metav1.ListOptions{LabelSelector: selector})
	harness.Must(c.t, err)
	return list.Items
}

func isReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

// waitPods returns once exactly count Pods match, and all of them are ready.
func (c *cluster) waitPods(namespace, selector string, count int) {
	c.t.Helper()
	harness.Eventually(c.t, fmt.Sprintf("%d ready Pods with %s", count, selector), func() error {
		pods := c.pods(namespace, selector)
		if i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return !isReady(pod) }); i >= 0 {
			return fmt.Errorf("%s is not ready", pods[i].Name)
		}
		if len(pods) != count {
			return fmt.Errorf("there are %d", len(pods))
		}
		return nil
	})
}

// podOn returns the name of a Pod on the Node, once one is ready.
func (c *cluster) podOn(node, namespace, selector string) (name string) {
	c.t.Helper()
	harness.Eventually(c.t, "a ready Pod with "+selector+" on "+node, func() error {
		pods := c.pods(namespace, selector)
		i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node && isReady(pod) })
		if i < 0 {
			return fmt.Errorf("none of %d is", len(pods))
		}
		name = pods[i].Name
		return nil
	})
	return name
}
