package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/labelsync/labelsync/integration/harness/install"
)

const (
	hostNamespace = "hosts"
	rackLabel     = "example.com/rack"

	hostRule = `
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata: {name: hosts}
spec:
  nodeSelector: {}
  when: [{object: {apiVersion: v1, kind: ConfigMap, namespace: hosts, node: {name: object.metadata.name}}}]
  labelsFrom: {example.com/rack: object.data.rack}
`
)

// addHosts creates an object for each Node name in that range, with 2 KiB that no rule reads.
func (c *cluster) addHosts(b *testing.B, from, to int) {
	b.Helper()
	must(b, c.EnsureNamespace(b.Context(), hostNamespace))
	inParallel(b, to-from, inFlight, func(ctx context.Context, i int) error {
		host := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: nodeName(from + i)}, Data: map[string]string{"rack": "first", "inventory": fmt.Sprintf("%2048d", i)}}
		_, err := c.Client.CoreV1().ConfigMaps(hostNamespace).Create(ctx, host, metav1.CreateOptions{})
		return err
	})
}

// startForHosts is start with the right to read them.
func (c *cluster) startForHosts(b *testing.B) *run {
	b.Helper()
	r, rights := c.prepare(b), install.Rights(install.Watcher)
	rights.Cluster = append(rights.Cluster, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"list", "watch"}})
	must(b, r.installation.Grant(b.Context(), install.Watcher, rights))
	r.addWorker()
	r.startWatcher()
	r.awaitPlanned(c.nodes)
	r.awaitIdle()
	return r
}

func inRack(label, rack string) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool { return node.Labels[label] == rack }
}

// timeMoves changes the object of one probe after another, and times the label's change.
func (c *cluster) timeMoves(b *testing.B, label, rack string) (times latencies) {
	b.Helper()
	const pause = 20 * time.Millisecond
	clock := c.newStopwatch(b)
	defer clock.Stop()
	for _, node := range c.probes() {
		time.Sleep(pause)
		took, err := clock.time(node, func() error {
			_, err := c.Client.CoreV1().ConfigMaps(hostNamespace).Patch(b.Context(), node, types.MergePatchType, fmt.Appendf(nil, `{"data":{"rack":%q}}`, rack), metav1.PatchOptions{})
			return err
		}, inRack(label, rack))
		must(b, err)
		times = append(times, took)
	}
	return times
}

// copyRacks is the bare watch-then-apply.
func (f floor) copyRacks(label string) (stop func()) {
	f.b.Helper()
	hosts := f.Client.CoreV1().ConfigMaps(hostNamespace)
	list, err := hosts.List(f.b.Context(), metav1.ListOptions{Limit: 1})
	must(f.b, err)
	changes, err := hosts.Watch(f.b.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	must(f.b, err)
	failure := make(chan error, 1)
	go func() {
		defer close(failure)
		for change := range changes.ResultChan() {
			host, ok := change.Object.(*corev1.ConfigMap)
			if !ok || change.Type != watch.Modified {
				continue
			}
			if err := f.send(f.b.Context(), applycorev1.Node(host.Name).WithLabels(map[string]string{label: host.Data["rack"]})); err != nil {
				failure <- err
				return
			}
		}
	}()
	return func() {
		changes.Stop()
		must(f.b, <-failure)
	}
}

// BenchmarkObjectChange changes one object at a time, among one for each of -nodes Nodes.
func BenchmarkObjectChange(b *testing.B) {
	const floorLabel = "example.com/floor-rack"
	c := newCluster(b, *size)
	c.addHosts(b, 0, c.nodes)
	stop := c.floor(b).copyRacks(floorLabel)
	floorTimes := c.timeMoves(b, floorLabel, "second")
	stop()

	run := c.startForHosts(b)
	run.timeWrites(c.nodes, func() { c.apply(b, hostRule) })
	run.awaitIdle()
	before, cpu := c.traffic(b), run.meterCPU()
	times := c.timeMoves(b, rackLabel, "third")
	spent := cpu(len(times))
	run.awaitIdle()
	writes := c.traffic(b).nodeWrites - before.nodeWrites
	peak := run.stop()

	b.Logf("%d changes among %d objects: floor %s; labelsync %s; %s; %s", len(times), c.nodes, floorTimes, times, spent, peak)
	atMost(b, "p50/floor", ratio(times.percentile(50), floorTimes.percentile(50)), 1.5)
	atMost(b, "writes/change", writes/float64(len(times)), 1)
}

// measureHostRule times a new rule until every Node has its label.
func (c *cluster) measureHostRule(b *testing.B, objects int) (result cost) {
	b.Helper()
	run := c.startForHosts(b)
	var remove func()
	result.took = run.timeWrites(c.nodes, func() { remove = c.apply(b, hostRule) })
	c.checkAll(b, inRack(rackLabel, "first"))
	result.peak = run.stop()
	remove()
	b.Logf("%d objects on %d Nodes: %s; %s", objects, c.nodes, result.took, result.peak)
	return result
}

// BenchmarkTenfoldObjects has a rule read a tenth of -nodes objects, one for each Node. It then
// has ten times the objects on as many Nodes, and lastly ten times the Nodes too.
func BenchmarkTenfoldObjects(b *testing.B) {
	few := *size / 10
	c := newCluster(b, few)
	c.addHosts(b, 0, few)
	small := c.measureHostRule(b, few)

	c.replaceNodes(b)
	c.addHosts(b, few, 10*few)
	objects := c.measureHostRule(b, 10*few)
	atMost(b, "objects-time-growth", ratio(objects.took, small.took), 12)
	atMost(b, "objects-watcher-growth", ratio(objects.peak.watcher, small.peak.watcher), 12)

	c.replaceNodes(b)
	c.growTo(b, 10*few)
	compareTenfold(b, small, c.measureHostRule(b, 10*few))
}
