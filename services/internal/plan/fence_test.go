package plan_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
)

func TestWhoFencesANode(t *testing.T) {
	disk := plan.TaintKey("example.com/disk", corev1.TaintEffectNoSchedule)
	soft := plan.TaintKey("example.com/disk", corev1.TaintEffectPreferNoSchedule)
	wants := func(kind plan.SourceKind, name, claim string, key plan.Key) plan.RecordedSource {
		return plan.RecordedSource{SourceID: plan.SourceID{Kind: kind, Name: name, Claim: claim}, Entries: []plan.RecordedEntry{{Entry: plan.Entry{Key: key}}}}
	}
	for name, c := range map[string]struct {
		has     []plan.Key
		sources []plan.RecordedSource
		notes   []plan.Note
		want    []string
	}{
		"a sender counts once, and all Machines as one": {
			has:     []plan.Key{disk, plan.CordonKey()},
			sources: []plan.RecordedSource{wants(plan.Sender, "bot", "a", disk), wants(plan.Sender, "bot", "b", plan.CordonKey()), wants(plan.Machine, "ns/m", "", disk)},
			want:    []string{"machine", "sender/bot"},
		},
		"a cordon by hand":         {has: []plan.Key{plan.CordonKey()}, want: []string{""}},
		"an overridden taint":      {sources: []plan.RecordedSource{wants(plan.Rule, "r", "", disk)}},
		"a preference":             {has: []plan.Key{soft}, sources: []plan.RecordedSource{wants(plan.Rule, "r", "", soft)}},
		"Kubernetes's own taint":   {has: []plan.Key{plan.TaintKey(corev1.TaintNodeNotReady, corev1.TaintEffectNoExecute)}},
		"out-of-service":           {has: []plan.Key{plan.TaintKey(corev1.TaintNodeOutOfService, corev1.TaintEffectPreferNoSchedule)}, want: []string{""}},
		"a startup taint":          {has: []plan.Key{disk}, notes: []plan.Note{{Reason: plan.ReasonGateWaiting, Key: disk}}},
		"a taint that is put back": {has: []plan.Key{disk}, notes: []plan.Note{{Reason: plan.ReasonGateWaiting, Key: disk}}, sources: []plan.RecordedSource{wants(plan.NodeGate, "g", "", disk)}, want: []string{"gate/g"}},
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: slices.Contains(c.has, plan.CordonKey())}}
		for _, key := range c.has {
			if key.Kind == plan.Taint {
				node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key.Name, Effect: key.Effect})
			}
		}
		var got []string
		for _, id := range plan.FencedBy(node, plan.Record{Sources: c.sources}, c.notes) {
			got = append(got, id.String())
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: fenced by %q, want %q", name, got, c.want)
		}
	}
}

func TestNoOverrideIsSuggestedThatWouldBeRefused(t *testing.T) {
	for key, want := range map[plan.Key]string{
		plan.CordonKey(): "override n --cordon --for 2h --reason WHY",
		plan.TaintKey("a", corev1.TaintEffectNoExecute):                      "override n --taint a:NoExecute --for 2h --reason WHY",
		plan.TaintKey(corev1.TaintNodeNotReady, corev1.TaintEffectNoExecute): "",
	} {
		if got := strings.Join(plan.OverrideArguments("n", key), " "); got != want {
			t.Errorf("%s: got %q, want %q", key, got, want)
		}
	}
}
