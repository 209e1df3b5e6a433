package eventrule

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

func TestAPendingClaimDegradesOnlyTheRuleThatMadeIt(t *testing.T) {
	failures := NewFailures()
	failures.AddClaim(health.Problem{
		Reason: health.ReasonClaimPending, Source: plan.SourceID{Kind: plan.Sender, Name: "monitor", Claim: nameOf("raid", api.ClaimTarget{Name: "gone"}, "")},
	})
	var syncer Syncer
	syncer.SetFailures(failures)
	for _, c := range []struct{ rule, sender, want string }{
		{"raid", "monitor", v1alpha1.ReasonClaimsPending},
		{"fans", "monitor", v1alpha1.ReasonNoFailures},
		{"raid", "another", v1alpha1.ReasonNoFailures},
	} {
		if got := syncer.degraded(&object{ObjectMeta: metav1.ObjectMeta{Name: c.rule}, senders: []string{c.sender}}); got.Reason != c.want {
			t.Errorf("the rule %s of %s is %s, want %s", c.rule, c.sender, got.Reason, c.want)
		}
	}
}
