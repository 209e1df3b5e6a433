package eventrule

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// Failures are the problems that the rules' events have had.
type Failures struct {
	// events is by the rule's name, and claims by SENDER/RULE, as a claim's name has the rule.
	events, claims map[string]health.Problem
}

// NewFailures returns an empty set.
func NewFailures() Failures {
	return Failures{events: map[string]health.Problem{}, claims: map[string]health.Problem{}}
}

// AddEvent records that a rule failed on an event.
func (f Failures) AddEvent(rule string, problem health.Problem) {
	f.events[rule] = problem
}

// AddClaim takes any problem, and records it if it is about a pending claim.
func (f Failures) AddClaim(problem health.Problem) {
	if rule, _, named := strings.Cut(problem.Source.Claim, ":"); named && problem.Reason == health.ReasonClaimPending {
		f.claims[problem.Source.Name+"/"+rule] = problem
	}
}

// SetFailures gives the Syncer what to put in the rules' Degraded condition.
func (s *Syncer) SetFailures(failures Failures) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = failures
}

func (s *Syncer) degraded(rule *object) metav1.Condition {
	s.mu.Lock()
	defer s.mu.Unlock()
	condition := metav1.Condition{Type: v1alpha1.ConditionDegraded, ObservedGeneration: rule.Generation, Status: metav1.ConditionTrue}
	describe := func(reason string, p health.Problem) metav1.Condition {
		condition.Reason, condition.Message = reason, p.Source.Describe()+": "+p.Message
		return condition
	}
	if problem, found := s.failures.events[rule.Name]; found {
		return describe(v1alpha1.ReasonEventsFailing, problem)
	}
	for _, sender := range rule.senders {
		if problem, found := s.failures.claims[sender+"/"+namePart(rule.Name)]; found {
			return describe(v1alpha1.ReasonClaimsPending, problem)
		}
	}
	condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, v1alpha1.ReasonNoFailures, "no failure is known"
	return condition
}

// Problems are the rules that are not in force.
func (s *Syncer) Problems() []health.Problem {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.problems)
}

func (s *Syncer) setProblems(leftOut map[string]error) {
	var problems []health.Problem
	for name, rule := range s.rules {
		if cause := cmp.Or(rule.broken, leftOut[name]); cause != nil {
			problems = append(problems, health.Problem{
				Reason: health.ReasonInvalidSource, Source: plan.SourceID{Kind: health.EventRule, Name: name}, Message: cause.Error(),
			})
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.problems = problems
}
