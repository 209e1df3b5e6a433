package plantest

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// Crowded draws a Node on which up to four senders have asked for more than there is
// room for, under this release or the first, and the input in which they ask for more.
func Crowded(t *rapid.T) plan.Input {
	foreign := rapid.SampledFrom([]int{190 << 10, 150 << 10, 100 << 10, 5 << 10, 0}).Draw(t, "foreign")
	in := plan.Input{Instance: Instance, Now: start, Node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: "node.example", UID: "uid", ResourceVersion: "1",
		Annotations: map[string]string{"foreign": strings.Repeat("f", foreign)},
	}}}
	// Beside more foreign annotations, the first release could fill the Node.
	in.Version1 = foreign <= 100<<10 && rapid.Bool().Draw(t, "upgraded")
	for range rapid.IntRange(0, 2).Draw(t, "rounds") {
		in.Sources = withGreedyClaims(t, in.Sources)
		in.Node, in.Version1 = plan.Compute(in).After(in), false
		in.Prior = plan.ReadRecord(in.Node, Instance, "")
	}
	in.Sources, in.Version1 = withGreedyClaims(t, in.Sources), false
	return in
}

// withGreedyClaims sets, replaces or releases some claims.
func withGreedyClaims(t *rapid.T, sources []plan.Source) []plan.Source {
	bytes := rapid.SampledFrom([]int{30 << 10, 60 << 10, 10 << 10, 4 << 10, 1 << 10, 0})
	for range rapid.IntRange(1, 12).Draw(t, "claims") {
		id := plan.SourceID{Kind: plan.Sender, Name: fmt.Sprint("greedy-", rapid.IntRange(0, 3).Draw(t, "sender")), Claim: fmt.Sprint(rapid.IntRange(0, 5).Draw(t, "claim"))}
		s := plan.Source{ID: id, State: plan.Active, Priority: rapid.Int32Range(0, 9).Draw(t, "priority")}
		name := id.Name + ".example.com/" + id.Claim
		switch rapid.IntRange(0, 3).Draw(t, "kind") {
		case 0:
			// The record takes six bytes for a '<'.
			value := strings.Repeat(rapid.SampledFrom([]string{"a", "a", "<"}).Draw(t, "letter"), bytes.Draw(t, "value"))
			s.Wants = []plan.Want{{Entry: plan.Entry{Key: plan.AnnotationKey(name), Value: value}}}
		case 1:
			s.Wants = []plan.Want{{Entry: plan.Entry{Key: plan.TaintKey(name, corev1.TaintEffectNoSchedule)}}}
			s.Memo = fmt.Appendf(nil, `"%s"`, strings.Repeat("m", bytes.Draw(t, "memo")))
		case 2:
			for i := range 40 {
				s.Wants = append(s.Wants, plan.Want{Entry: plan.Entry{Key: plan.LabelKey(fmt.Sprint(name, "-", i))}})
			}
		}
		sources = append(slices.DeleteFunc(slices.Clone(sources), func(old plan.Source) bool { return old.ID == id }), s)
	}
	return sources
}
