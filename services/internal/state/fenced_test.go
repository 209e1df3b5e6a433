package state_test

import (
	"fmt"
	"testing"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

func TestSourcesPastTheLimitCountUnderTheirKind(t *testing.T) {
	rule := func(n int) plan.SourceID { return plan.SourceID{Kind: plan.Rule, Name: fmt.Sprintf("r%02d", n)} }
	var named []plan.SourceID
	for n := range 50 {
		named = append(named, rule(n))
	}
	got := state.CountFenced([][]plan.SourceID{named, named, {rule(0), rule(60), rule(61)}})
	first, last := got.BySource[0], got.BySource[len(got.BySource)-1]
	if got.Nodes != 3 || len(got.BySource) != 51 || first != (state.FencedBySource{Source: rule(0), Nodes: 3}) ||
		last != (state.FencedBySource{Source: plan.SourceID{Kind: plan.Rule}, Nodes: 1}) {
		t.Errorf("got %+v", got)
	}
}
