package claims

import (
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// senderBudget is a sender's budget as its latest event stated it. The watcher does not read the senders file.
type senderBudget struct {
	known  bool
	at     time.Time
	scope  claim.Scope
	budget plan.Budget
}

func (s *sender) noteBudgetOf(version *claim.Version) {
	if version != nil && !version.ByHand {
		s.noteBudget(&s.budget, version.Generation(), version.Scope)
	}
}

// noteBudget updates b, which is the sender's own or a Peek's copy.
func (s *sender) noteBudget(b *senderBudget, at time.Time, scope claim.Scope) {
	scope.OwnNode = ""
	s.mu.Lock()
	defer s.mu.Unlock()
	if b.known && !at.After(b.at) {
		return
	}
	if b.known && reflect.DeepEqual(b.scope, scope) {
		b.at = at
		return
	}
	selector, err := labels.Parse(scope.NodeSelector)
	var budget plan.Budget
	if err == nil {
		budget, err = plan.ParseBudget(plan.Sender, scope.Budget, selector)
	}
	if err != nil {
		s.factory.options.Log.Warn("a claim states a budget that cannot be read; the last one that could stays in force", "sender", s.name, "error", err)
		return
	}
	if *b = (senderBudget{true, at, scope, budget}); b == &s.budget {
		s.dirty.budget = true
		s.signal()
	}
}
