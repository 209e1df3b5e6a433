package integration

import (
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// The Lease is in another cluster than the Nodes, so the term outlasts the restore however long that takes.
func TestEverythingIsReadAgainAfterEtcdHasGoneBack(t *testing.T) {
	t.Parallel()
	env := harness.NewFleet(t)
	workload := env.AddWorkload("default/a", nil, harness.NewPrivateCluster(t))
	workload.Create(fixture.Node("n"))
	restore, err := workload.Plane.SnapshotEtcd(t.Context())
	harness.Must(t, err)
	for i := range 300 {
		workload.EditNode("n", func(node *corev1.Node) { node.Labels["revision"] = strconv.Itoa(i) })
	}
	applyNodeRule(env, "all", `clusterSelector: {}, nodeSelector: {}, labels: {example.com/a: "1"}`)
	env.StartSync()
	seen := workload.WaitNode("n", is.Labelled("example.com/a", "1"))
	env.Drain()

	// No request fails, as when the API server is back before the client has given up.
	gap := workload.Proxy.Hold(kube.Match{})
	workload.Proxy.EndWatches(kube.Match{})
	env.WaitCaught(gap, 1)
	harness.Must(t, restore(t.Context()))
	gap.End()

	later := fixture.Node("later")
	workload.Create(later)
	if order, err := resourceversion.CompareResourceVersion(later.ResourceVersion, seen.ResourceVersion); err != nil || order >= 0 {
		t.Fatalf("etcd has not gone back: version %s came after %s (%v)", later.ResourceVersion, seen.ResourceVersion, err)
	}
	workload.WaitNode("later", is.Labelled("example.com/a", "1"))
	workload.WaitNode("n", is.Labelled("example.com/a", "1"), is.NotLabelled("revision"))
}

func TestAClusterThatIsCreatedAgainInheritsNoClaim(t *testing.T) {
	t.Parallel()
	env := harness.NewFleet(t)
	workload := env.AddWorkload("default/a", nil, harness.NewCluster(t))
	applyNodeRule(env, "all", `clusterSelector: {}, nodeSelector: {}, labels: {example.com/served: "1"}`)
	watcher, _ := env.StartSync()
	cli := terminal{t, env}
	claim := func(name, node string) {
		cli.until([]string{"claim", "set", name, "--cluster", "default/a", "--node", node, "--label", "example.com/" + name + "=1"}, name)
	}
	createAgain := func() {
		env.Delete(workload.Object)
		workload.Object = fixture.Cluster("a")
		env.Create(workload.Object)
	}
	checkOnlyNew := func(node string) {
		workload.Create(fixture.Node(node))
		workload.WaitNode(node, is.Labelled("example.com/served", "1"), is.Labelled("example.com/new", "1"))
		workload.CheckAlways(workload.Versions(node)[0], is.NotLabelled("example.com/old"))
	}

	// A watcher that has not served the first Cluster cannot tell that the second is another.
	watcher.WaitLog("planning", "default/a")
	claim("old", "first")
	createAgain()
	watcher.WaitLog("earlier Cluster of this name")
	waitNextSecond(t)
	claim("new", "first")
	checkOnlyNew("first")

	// While no watcher runs, and with a claim that is sent for the new Cluster before one does.
	claim("old", "second")
	watcher.Stop()
	createAgain()
	waitNextSecond(t)
	claim("new", "second")
	env.Start(install.Watcher)
	checkOnlyNew("second")
}
