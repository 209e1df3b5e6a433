package claims

import (
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// senderBudget is a sender's budget as its latest event stated it. The watcher does not read the senders file.
type senderBudget struct {
	at     time.Time
	scope  claim.Scope
	budget source.Budget
}

func (s *sender) noteBudgetOf(version *claim.Version) {
	if version != nil && !version.ByHand {
		s.noteBudget(version.Generation(), version.Scope)
	}
}

func (s *sender) noteBudget(at time.Time, scope claim.Scope) {
	scope.OwnNode = ""
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.budget != nil && !at.After(s.budget.at) {
		return
	}
	if s.budget != nil && reflect.DeepEqual(s.budget.scope, scope) {
		s.budget.at = at
		return
	}
	selector, err := labels.Parse(scope.NodeSelector)
	var budget source.Budget
	if err == nil {
		budget, err = source.ParseBudget(plan.Sender, scope.Budget, selector)
	}
	if err != nil {
		s.kind.options.Log.Warn("a claim states a budget that cannot be read; the last one that could stays in force", "sender", s.name, "error", err)
		return
	}
	s.budget, s.dirty.budget = &senderBudget{at, scope, budget}, true
	s.signal()
}
