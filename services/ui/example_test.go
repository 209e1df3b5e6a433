package ui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

// example is a made-up cluster on a bad night. The scenarios drive the pages against real servers.
type example struct {
	nodes   int
	fleet   bool
	cluster string
	note    string
	partial bool
}

var (
	began    = time.Now().Truncate(time.Second)
	cordon   = inspect.Key(plan.CordonKey())
	gpuFault = inspect.Key(plan.TaintKey("example.com/gpu-fault", corev1.TaintEffectNoSchedule))
)

const gpuNote = "GPUXidError: Xid 79, the GPU has fallen off the bus"

func ago(minutes int) time.Time { return began.Add(-time.Duration(minutes) * time.Minute) }

// start returns the printed URL.
func (e example) start(t *testing.T) string {
	t.Helper()
	printed, ended := make(chan string, 1), make(chan error, 1)
	go func() {
		ended <- serve(t.Context(), "127.0.0.1:0", func(_ context.Context, cluster string) (inspector, error) {
			if cluster != "" && !e.fleet {
				return nil, errors.New("this is no fleet")
			}
			return example{e.nodes, e.fleet, cluster, e.note, e.partial}, nil
		}, "", func(url string) { printed <- url })
	}()
	select {
	case err := <-ended:
		t.Fatal(err)
		return ""
	case url := <-printed:
		t.Cleanup(func() {
			if err := <-ended; err != nil {
				t.Error(err)
			}
		})
		return url
	}
}

func (e example) causesOf(i int) []inspect.Cause {
	patching := inspect.Cause{State: inspect.Fenced, Key: cordon, Source: "rule/kernel-patch", Since: ago(12)}
	// A large cluster is mostly calm.
	if i >= 30 && i%7 != 0 && (i < 900 || i > 1500) {
		return nil
	}
	switch i % 30 {
	case 1:
		return []inspect.Cause{{State: inspect.Fenced, Key: gpuFault, Source: "sender/alertmanager", Claim: "gpu-fault:5b1f0c7e", Note: e.note, Since: ago(7), Until: ago(-233)}}
	case 3:
		return []inspect.Cause{{State: inspect.Draining, Key: inspect.Key(plan.DrainKey()), Source: patching.Source, Message: "db/postgres-1 is kept by the PodDisruptionBudget postgres", Since: ago(12)}, patching}
	case 6, 9, 12, 15:
		return []inspect.Cause{{State: inspect.Held, Key: cordon, Source: patching.Source, Message: "the evict budget of 10% is used up", Since: ago(12)}}
	case 14:
		return []inspect.Cause{{State: inspect.Gated, Key: inspect.Key(plan.TaintKey("example.com/cni", corev1.TaintEffectNoSchedule)), Source: "gate/cni", Message: "waiting until a Pod in kube-system with app=cni is Ready", Since: ago(3)}}
	}
	return map[int][]inspect.Cause{
		19: {{State: inspect.Overridden, Key: gpuFault, Source: "override", Note: "false alarm, OPS-7", User: "oncall", Since: ago(40), Until: ago(-80)}},
		20: {{State: inspect.Failing, Key: inspect.Key(plan.LabelKey("example.com/rack")), Source: "sender/cmdb", Message: "denied by the policy protect-racks", Since: ago(95)}},
		25: {{State: inspect.Fenced, Key: cordon, Message: "not managed (set by kubectl)"}, {State: inspect.NotReady, Message: "Ready is Unknown: Kubelet stopped posting node status.", Since: ago(26)}},
	}[i]
}

func (e example) Overview(context.Context) (answer inspect.Overview, _ error) {
	answer.Partial = e.partial
	for i := range e.nodes {
		node := inspect.NodeSummary{
			Name: fmt.Sprintf("worker-%0*d", len(fmt.Sprint(e.nodes)), i), Causes: e.causesOf(i), Sources: []string{"machine/default/m"},
			Labels: map[string]string{corev1.LabelTopologyZone: fmt.Sprintf("zone-%c", 'a'+i%3), "pool": fmt.Sprint("pool-", i/10%8)},
		}
		for _, cause := range node.Causes {
			node.States = append(node.States, cause.State)
			if cause.State == inspect.Fenced && cause.Source != "" {
				node.Sources = append(node.Sources, cause.Source)
			}
		}
		answer.Nodes = append(answer.Nodes, node)
	}
	return answer, nil
}

func (e example) Summary(context.Context) (inspect.Status, error) {
	cluster := inspect.ClusterStatus{
		Name: e.cluster, Nodes: e.nodes, Failing: 1, Health: "error",
		Fenced:      &inspect.FencedNodes{Nodes: 3, BySource: []inspect.SourceCount{{Source: "rule/kernel-patch", Nodes: 1}, {Source: "sender/alertmanager", Nodes: 1}, {Nodes: 1}}},
		Holds:       []inspect.Hold{{Source: "rule/kernel-patch", Class: state.Evict, Budget: "10%", Allowed: 1, Used: 1, Count: 4, Nodes: []string{"worker-06", "worker-09", "worker-12", "worker-15"}}},
		Budgets:     []inspect.Hold{{Source: "sender/alertmanager", Class: state.Fence, Budget: "50%", Allowed: 15, Used: 1}},
		NodeBudgets: []inspect.NodeBudget{{Name: "patching", Limits: "maxNodes 2, haltAbove 25%", Matched: 10, Active: 1, Unavailable: 2, Held: 4, ActiveNodes: []string{"worker-03"}, NextWindow: ago(-600)}},
	}
	status := inspect.Status{Fleet: e.fleet, Health: "error", Clusters: []inspect.ClusterStatus{cluster}, Pauses: []inspect.Pause{{Source: "rule/spot", By: "oncall", Reason: e.note, Since: ago(50)}}}
	if e.fleet && e.cluster == "" {
		cluster.Name = "tenant/blue"
		status.Clusters = []inspect.ClusterStatus{{Name: "tenant/amber", Nodes: 12, Health: "ok"}, cluster, {Name: "tenant/green", Health: "error", Problems: []string{"the watcher has a problem: connection refused"}}}
	}
	status.Problems = []inspect.Problem{{
		Severity: health.Error, Cluster: cluster.Name, Count: 1, Nodes: []string{"worker-20"}, Since: ago(95), Next: "change the admission policy, or take the entry out of its source",
		Note: inspect.Note{Reason: plan.ReasonRefused, Source: "sender/cmdb", Key: inspect.Key(plan.LabelKey("example.com/rack")), Message: "denied by the policy protect-racks"},
	}}
	return status, nil
}

func (e example) Explain(_ context.Context, node string) (inspect.Explanation, error) {
	claim := inspect.Candidate{
		Source: "sender/alertmanager", Claim: "gpu-fault:5b1f0c7e", Standing: plan.StandingApplied, Since: ago(7), Until: ago(-233), Note: e.note,
		Event: &api.EventRef{Source: "alertmanager", ID: "8f3a"},
	}
	return inspect.Explanation{Node: node, Entries: []inspect.Entry{
		{Key: gpuFault, Present: true, Managed: true, Sources: []inspect.Candidate{claim}},
		{Key: inspect.Key(plan.LabelKey("pool")), Value: "gpu", Present: true, Managed: true, Sources: []inspect.Candidate{{Source: "machine/default/m", Value: "gpu", Standing: plan.StandingApplied, Since: ago(9000)}}},
		{Key: inspect.Key(plan.LabelKey(corev1.LabelHostname)), Value: node, Present: true, SetBy: []string{"kubelet"}},
	}}, nil
}

func (e example) Timeline(context.Context, string) ([]inspect.HistoryRow, error) {
	return []inspect.HistoryRow{
		{Time: ago(7), Action: "add", What: gpuFault.Text(""), By: "sender/alertmanager (claim gpu-fault:5b1f0c7e)", Why: e.note},
		{Time: ago(1400), Action: "remove", What: "cordon", By: "rule/kernel-patch", Why: "no longer wanted"},
		{Time: ago(9000), Action: "add", What: "label pool=gpu", By: "machine/default/m", Why: "the source wants it"},
	}, nil
}

func (example) CommandLine(args ...string) string {
	return strings.Join(slices.Insert(args, 0, "labelsync"), " ")
}
