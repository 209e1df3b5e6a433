package sender

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// Patterns are exact names, or beginnings followed by '*'.
type Patterns []string

// Match reports whether any pattern covers name.
func (p Patterns) Match(name string) bool { return claim.MatchAny(p, name) }

// Scope is what a sender's claims may hold.
type Scope struct {
	Labels, Annotations, Taints, Clusters Patterns
	Effects                               []corev1.TaintEffect
	Cordon, Drain, Adopt                  bool
	MaxPriority                           int32
}

// ScopeError means that a valid claim asks for more than its sender may.
type ScopeError struct {
	// Field is the claim's field, and Reason names the sender's.
	Field, Reason string
}

func (e *ScopeError) Error() string { return e.Field + ": " + e.Reason }

func outside(field, format string, args ...any) error {
	return &ScopeError{Field: field, Reason: fmt.Sprintf(format, args...)}
}

// ClaimScope is the part of the caller's limits that the store and the watcher enforce.
func (c Caller) ClaimScope() claim.Scope {
	return claim.Scope{NodeSelector: c.NodeSelector, Budget: c.Budget, OwnNode: c.Node}
}

// MaySet returns a *ScopeError for the first thing that the caller may not ask for, or nil.
func (c Caller) MaySet(set claim.Set) error {
	switch scope := c.Scope; {
	case c.OwnNodeOnly && (c.Node == "" || set.Node != api.ClaimTarget{Name: c.Node}):
		return outside("node", "the sender is ownNodeOnly, so this token may only give the name %q", c.Node)
	case set.Drain != nil && !scope.Drain:
		return outside("drain", "the sender may not drain")
	case set.Drain != nil && set.Drain.ForceAfter != "" && !slices.Contains(scope.Effects, corev1.TaintEffectNoExecute):
		return outside("drain.forceAfter", "it passes PodDisruptionBudgets, and NoExecute is not among the sender's effects")
	case set.Cordon && set.Drain == nil && !scope.Cordon:
		return outside("cordon", "the sender may not cordon")
	case set.Adopt && !scope.Adopt:
		return outside("adopt", "the sender may not adopt")
	case set.Priority > scope.MaxPriority:
		return outside("priority", "%d is above the sender's maxPriority of %d", set.Priority, scope.MaxPriority)
	}
	keys := slices.SortedFunc(maps.Keys(set.Invalid), plan.Key.Compare)
	for _, entry := range claim.Entries(set.Claim) {
		keys = append(keys, entry.Key)
	}
	return cmp.Or(c.MayTouch(set.Cluster), c.Scope.coverMetadata(keys), c.Scope.coverTaints(set.Taints))
}

// MayTouch returns a *ScopeError unless the cluster is one of the caller's, or empty.
func (c Caller) MayTouch(cluster string) error {
	if cluster != "" && !c.Scope.Clusters.Match(cluster) {
		return outside("cluster", "%q is not among the sender's clusters", cluster)
	}
	return nil
}

func (s Scope) coverMetadata(keys []plan.Key) error {
	for _, key := range keys {
		if key.Kind == plan.Label && !s.Labels.Match(key.Name) || key.Kind == plan.Annotation && !s.Annotations.Match(key.Name) {
			return outside(fmt.Sprintf("%ss[%q]", key.Kind, key.Name), "the key is not among the sender's %ss", key.Kind)
		}
	}
	return nil
}

func (s Scope) coverTaints(taints []api.ClaimTaint) error {
	for i, taint := range taints {
		switch {
		// It detaches a Node's volumes, so no '*' grants it by the way.
		case taint.Key == corev1.TaintNodeOutOfService && !slices.Contains(s.Taints, taint.Key):
			return outside(fmt.Sprintf("taints[%d].key", i), "%q must be among the sender's taints by its exact key", taint.Key)
		case !s.Taints.Match(taint.Key):
			return outside(fmt.Sprintf("taints[%d].key", i), "%q is not among the sender's taints", taint.Key)
		case !slices.Contains(s.Effects, corev1.TaintEffect(taint.Effect)):
			return outside(fmt.Sprintf("taints[%d].effect", i), "%s is not among the sender's effects", taint.Effect)
		}
	}
	return nil
}
