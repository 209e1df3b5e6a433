package plan_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// BenchmarkManyClaims shows that a plan costs as much for each claim, however many there are.
func BenchmarkManyClaims(b *testing.B) {
	for _, claims := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(claims, "-claims"), func(b *testing.B) {
			in := plan.Input{Instance: "labelsync", Now: time.Now(), Node: &corev1.Node{}, Gates: []plan.Gate{openGate}}
			in.Sources = manyClaims("narrow", 200, manyOf(plan.Taint, "narrow", claims))
			in.Node = plan.Compute(in).After(in)
			in.Prior = plan.ReadRecord(in.Node, in.Instance, "")
			for b.Loop() {
				plan.Compute(in)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*claims), "ns/claim")
		})
	}
}

// BenchmarkHeartbeat is the core's share of each new version of a converged Node.
func BenchmarkHeartbeat(b *testing.B) {
	for _, rules := range []int{8, 200} {
		b.Run(fmt.Sprint(rules, "-rules"), func(b *testing.B) {
			in := plan.Input{Instance: "labelsync", Now: time.Now(), Node: &corev1.Node{}}
			for i := range rules {
				want := plan.Want{Entry: plan.Entry{Key: plan.LabelKey(fmt.Sprint("example.com/rule-", i)), Value: "true"}}
				in.Sources = append(in.Sources, plan.Source{ID: plan.SourceID{Kind: plan.Rule, Name: fmt.Sprint("rule-", i)}, State: plan.Active, Wants: []plan.Want{want}})
			}
			in.Node = plan.Compute(in).After(in)
			b.ReportAllocs()
			for b.Loop() {
				in.Prior = plan.ReadRecord(in.Node, in.Instance, "")
				if !plan.Compute(in).Empty() {
					b.Fatal("the Node has not converged")
				}
			}
		})
	}
}
