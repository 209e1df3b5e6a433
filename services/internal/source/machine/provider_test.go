package machine

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	testkube "github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

func TestMain(m *testing.M) { harness.Main(m) }

// oneNode is a cluster of a single Node, which notes when that is to be replanned.
type oneNode struct {
	source.Nodes
	node      *corev1.Node
	replanned chan source.Urgency
}

func (c oneNode) List() []*corev1.Node                             { return []*corev1.Node{c.node} }
func (c oneNode) WithProviderID(string) []*corev1.Node             { return c.List() }
func (c oneNode) Node(_ string, _ plan.SourceID, u source.Urgency) { c.replanned <- u }
func (c oneNode) All()                                             {}

// This covers what the binary does not show: the answer given to rules, and clusters that share caches.
func TestProvidersOnARealServer(t *testing.T) {
	crds, err := testkube.ClusterAPICRDs("v1beta2")
	harness.Must(t, err)
	cluster := harness.NewPrivateCluster(t, crds...)
	config, err := cluster.Plane.Config(testkube.Admin)
	harness.Must(t, err)
	ours, theirs := fixture.Machine("ours", nil), fixture.Machine("theirs", nil)
	theirs.Spec.ClusterName, theirs.Spec.ProviderID = "other", ours.Spec.ProviderID
	cluster.Create(fixture.Cluster(fixture.ClusterName), fixture.Cluster("other"), ours, theirs)
	node := fixture.GatedNode("ours")

	start := func(mode state.MachineMode) source.Factory {
		started, err := Start(t.Context(), source.Options{Config: config, Log: slog.New(slog.DiscardHandler), Clock: clock.RealClock{}}, state.MachineSettings{Mode: mode})
		harness.Must(t, err)
		return started
	}
	attach := func(k source.Factory, name string) (source.Provider, chan source.Urgency) {
		nodes := oneNode{node: node, replanned: make(chan source.Urgency, 100)}
		return k.Attach(t.Context(), source.Cluster{Name: name, Nodes: nodes, Replan: nodes}), nodes.replanned
	}
	await := func(what string, p source.Provider, holds func(source.Findings) bool) {
		t.Helper()
		harness.Eventually(t, what, func() error {
			var findings source.Findings
			if p.Evaluate(t.Context(), subjectOf(node), &findings); !p.HasSynced() || !holds(findings) {
				return fmt.Errorf("got %+v", findings)
			}
			return nil
		})
	}
	syncs := func(name string) func(source.Findings) bool {
		return func(f source.Findings) bool { return f.Gates[0].Open && f.Sources[0].ID.Name == name }
	}
	unknown := func(cause string) func(source.Findings) bool {
		return func(f source.Findings) bool {
			return strings.Contains(f.Machine.Unknown, cause) && !f.Gates[0].Open && len(f.GateHolds) == 1
		}
	}

	syncing := start(state.MachinesSync)
	main, mainReplanned := attach(syncing, "default/main")
	other, otherReplanned := attach(syncing, "default/other")
	unnamed, _ := attach(syncing, "")
	await("each Cluster to get its own Machine", main, syncs("default/ours"))
	await("each Cluster to get its own Machine", other, syncs("default/theirs"))
	await("several Clusters to be reported", unnamed, unknown("several Clusters"))

	observer, _ := attach(start(state.MachinesObserve), "default/main")
	cluster.EditStatus(ours, func() { ours.Status.Phase = "Running" })
	await("observe to show the Machine and copy nothing", observer, func(f source.Findings) bool {
		if f.Machine.JSON == nil {
			return false
		}
		text, err := f.Machine.JSON()
		return err == nil && strings.Contains(string(text), `"phase":"Running"`) && len(f.Sources) == 0 && !f.Gates[0].Open
	})
	harness.Eventually(t, "an urgent replan", func() error {
		if len(mainReplanned) == 0 || <-mainReplanned != source.Urgent {
			return errors.New("none yet")
		}
		return nil
	})
	if len(otherReplanned) > 0 {
		t.Error("an edit in one Cluster replanned a Node of another")
	}

	main.(*provider).rereads.done(node.Name)
	if urgency := <-mainReplanned; urgency != source.Urgent {
		t.Errorf("a finished re-read has the urgency %d", urgency)
	}

	watch := syncing.(*factory).machines.CRD
	if _, err := watch.GetLive(t.Context()); err != nil {
		t.Errorf("the live check of an installed CRD gave %v", err)
	}
	harness.Must(t, cluster.Plane.DeleteCRD(t.Context(), "machines.cluster.x-k8s.io"))
	if _, err := watch.GetLive(t.Context()); !errors.Is(err, kube.ErrCRDDeleted) {
		t.Errorf("the live check of a deleted CRD gave %v", err)
	}
	await("a deleted CRD to hold gates", main, unknown("was deleted"))
	restarted, _ := attach(start(state.MachinesSync), "default/main")
	await("a CRD that was never seen to hold none", restarted, func(f source.Findings) bool {
		return len(f.Sources) == 0 && len(f.Notes) == 0 && f.Machine.Unknown == ""
	})
}
