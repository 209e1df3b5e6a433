package plan_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/plan"
)

func TestParseBudget(t *testing.T) {
	for kind, fence := range map[plan.SourceKind]string{plan.Rule: "unlimited", plan.NodeGate: "unlimited", plan.Sender: "50%"} {
		if budget, _ := plan.ParseBudget(kind, api.Budget{}, nil); budget.Evict.String() != "10%" || budget.Fence.String() != fence {
			t.Errorf("the defaults of a %s are %+v", kind, budget)
		}
	}
	for _, text := range []string{"0", "7", "100%", "unlimited"} {
		if budget, err := plan.ParseBudget(plan.Rule, api.Budget{Evict: new(intstr.Parse(text))}, nil); err != nil || budget.Evict.String() != text {
			t.Errorf("%q gave %v, %v", text, budget.Evict, err)
		}
	}
	for _, text := range []string{"", "-1", "101%", "2.5%", "%", "all"} {
		if _, err := plan.ParseBudget(plan.Rule, api.Budget{Fence: new(intstr.Parse(text))}, nil); err == nil || !strings.HasPrefix(err.Error(), "budget.fence") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
