package inspect

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

// written is a Ready Node after the write of what in wants.
func written(node *corev1.Node, in plan.Input) *nodeFacts {
	node.Status.Conditions = []corev1.NodeCondition{fixture.Condition(corev1.NodeReady, corev1.ConditionTrue)}
	in.Instance, in.Node = "labelsync", node
	return factsOf(plan.Compute(in).After(in), in.Instance)
}

func wanting(id plan.SourceID, key plan.Key) plan.Source {
	return plan.Source{ID: id, State: plan.Active, Wants: []plan.Want{{Entry: plan.Entry{Key: key}}}}
}

func badNight() Overview {
	now, cordon, cni := time.Now(), plan.CordonKey(), plan.TaintKey("cni", corev1.TaintEffectNoSchedule)
	patch, bot, gate := ruleID("patch"), plan.SourceID{Kind: plan.Sender, Name: "bot", Claim: "disk"}, plan.SourceID{Kind: plan.NodeGate, Name: "cni"}
	drainer := wanting(plan.SourceID{Kind: plan.Rule, Name: "empty"}, cordon)
	drainer.Wants = append(drainer.Wants, plan.Want{Entry: plan.Entry{Key: plan.DrainKey()}})
	overriding := func(until time.Time) plan.Input {
		return plan.Input{Sources: []plan.Source{wanting(patch, cordon)}, StartOverrides: []plan.Override{{Key: cordon, Until: until, By: "oncall", Reason: "capacity"}}}
	}
	return overviewOf([]*nodeFacts{
		written(fixture.Node("shared", corev1.TaintNodeUnschedulable+":NoSchedule"), plan.Input{Sources: []plan.Source{wanting(patch, cordon), wanting(bot, cordon)}}),
		written(fixture.Node("by-hand", "mine=x:NoExecute", "soft:PreferNoSchedule"), plan.Input{}),
		written(fixture.Node("gated", "cni:NoSchedule"), plan.Input{}),
		written(fixture.Node("lifted"), plan.Input{Sources: []plan.Source{wanting(bot, plan.LabelKey("a"))}}),
		written(fixture.Node("held"), plan.Input{}),
		written(fixture.Node("queued"), plan.Input{}),
		written(fixture.Node("draining"), plan.Input{Sources: []plan.Source{drainer}}),
		written(fixture.Node("held-unnamed"), plan.Input{}),
		written(fixture.Node("overridden"), overriding(now.Add(time.Hour))),
		written(fixture.Node("override-over"), overriding(now)),
		factsOf(fixture.Node("silent", corev1.TaintNodeNotReady+":NoSchedule"), "labelsync"),
	}, state.ClusterSummary{
		Reports: []state.Report{
			{Note: plan.Note{Reason: plan.ReasonGateWaiting, Source: gate, Key: cni, Message: "no Pod"}, Count: 3, Nodes: []string{"gated", "lifted"}},
			{Note: plan.Note{Reason: plan.ReasonHeld, Source: patch, Key: cordon, Message: "used up"}, Count: 2, Nodes: []string{"held"}},
			{Note: plan.Note{Reason: plan.ReasonQueued, Source: plan.SourceID{Kind: plan.Machine, Name: "ns/m"}, Key: cni, Message: "no window"}, Count: 1, Nodes: []string{"queued"}},
			{Note: plan.Note{Reason: plan.ReasonDrainWaiting, Source: drainer.ID, Key: plan.DrainKey(), Message: "Pod a/b stays"}, Count: 1, Nodes: []string{"draining"}},
			{Note: plan.Note{Reason: plan.ReasonWriteFailed, Message: "denied"}, Count: 1, Nodes: []string{"held"}},
		},
		Holds: []state.Hold{
			{Source: patch, Class: state.Fence, Budget: "1", Count: 2, Nodes: []string{"held", "held-unnamed"}},
			{Source: plan.SourceID{Kind: plan.Machine}, Class: state.ByNodeBudget, Message: "no window", Until: now, Count: 1, Nodes: []string{"queued"}},
		},
	}, now)
}

func TestAnOverviewJoinsTheNodesWithTheWatchersSummary(t *testing.T) {
	answer := badNight()
	var got []string
	for _, node := range answer.Nodes {
		line := fmt.Sprint(node.Name, node.States)
		for _, cause := range node.Causes {
			line += " | " + joinSome(", ", cause.What(), SourceText(cause.Source, cause.Claim), cause.Why())
		}
		got = append(got, line)
	}
	want := []string{
		"by-hand[fenced] | taint mine=x:NoExecute, not managed | taint soft:PreferNoSchedule, not managed",
		"draining[draining fenced] | drain, rule/empty, Pod a/b stays | cordon, rule/empty",
		"gated[gated] | taint cni:NoSchedule, gate/cni, no Pod",
		"held[failing held] | denied | cordon, rule/patch, used up",
		"held-unnamed[held] | rule/patch, it waits for its fence budget (1)",
		"lifted[]",
		"overridden[overridden] | cordon, override, capacity (by oncall)",
		"override-over[]",
		"queued[held] | taint cni:NoSchedule, machine/ns/m, no window",
		"shared[fenced] | cordon, rule/patch | cordon, sender/bot (claim disk)",
		"silent[not-ready] | its kubelet has not reported yet",
		"the watcher names only 2 of the 3 Nodes with this cause: gate/cni: taint cni:NoSchedule: no Pod",
	}
	if diff := cmp.Diff(want, append(got, answer.Caveats...)); diff != "" {
		t.Error(diff)
	}
}

func TestNodesAreFilteredBySourceAndState(t *testing.T) {
	nodes := badNight().Nodes
	for filter, want := range map[NodeFilter]string{
		{State: Fenced}:                       "by-hand draining shared",
		{Source: "sender"}:                    "lifted shared",
		{Source: "sender/bo"}:                 "",
		{Source: "rule/patch", State: Held}:   "held held-unnamed",
		{Source: "gate/cni", State: Fenced}:   "",
		{Source: "rule/patch", Name: "held-"}: "held-unnamed",
	} {
		var names []string
		for _, node := range filter.Apply(nodes) {
			names = append(names, node.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%+v picks %q, want %q", filter, got, want)
		}
	}
}

func TestSourcesAreSummedUpWithTheBrokenOnesFirst(t *testing.T) {
	var got []string
	broken := Problem{Severity: health.Error, Note: Note{Reason: health.ReasonInvalidSource, Source: "rule/typo"}}
	for _, s := range SourcesOf(badNight().Nodes, Status{Problems: []Problem{broken}}) {
		got = append(got, fmt.Sprint(s.Name, " ", s.Nodes, s.States))
	}
	if diff := cmp.Diff([]string{
		"rule/typo 0 map[]", "rule/patch 3 map[fenced:1 held:2]", "machine 0 map[held:1]", "rule/empty 1 map[draining:1 fenced:1]",
		"sender/bot 2 map[fenced:1]", "gate/cni 0 map[gated:1]",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestProblemsThatDifferOnlyInClaimOrMachineAreOne(t *testing.T) {
	problem := func(source, claim, message string, nodes ...string) Problem {
		return Problem{Note: Note{Source: source, Claim: claim, Message: message}, Count: len(nodes), Nodes: nodes}
	}
	got := GroupProblems([]Problem{
		problem("machine/ns/a", "", "x", "a"), problem("sender/bot", "1", "x", "a", "b"), problem("machine/ns/b", "", "x", "b"),
		problem("sender/bot", "2", "x", "b", "c"), problem("sender/bot", "3", "y", "c"),
	})
	want := []Problem{problem("machine", "", "x", "a", "b"), problem("sender/bot", "", "x", "a", "b", "c"), problem("sender/bot", "3", "y", "c")}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
