// Package autoscaler finds what cluster-autoscaler and Karpenter must be told of labelsync's entries.
package autoscaler

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// Sources are an installation's, with the Nodes whose records show its claims.
type Sources struct {
	Instance string
	// Rules has the gates too.
	Rules      []*spec.Rule
	EventRules []*v1alpha1.EventRule
	Nodes      []*corev1.Node
}

func (s Sources) gates() (gates []*spec.Rule) {
	for _, rule := range s.Rules {
		if rule.IsGate() && len(rule.Errors) == 0 && !rule.DryRun {
			gates = append(gates, rule)
		}
	}
	return gates
}

// temporary lists the entries that come and go on single Nodes, and so say nothing about a new Node of their group.
func (s Sources) temporary() (keys []plan.Key) {
	for _, rule := range s.Rules {
		if !rule.Runs() || rule.DryRun {
			continue
		}
		// A rule's labels mostly describe a pool, and so may its taints if it has no check or reads an object.
		fences := len(rule.Terms) > 0 && rule.Object() == nil
		for _, entry := range rule.Entries {
			if rule.Pick != nil || fences && entry.Key.Kind == plan.Taint {
				keys = append(keys, entry.Key)
			}
		}
	}
	for _, rule := range s.EventRules {
		for _, taint := range rule.Spec.Taints {
			keys = append(keys, plan.TaintKey(taint.Key, taint.Effect))
		}
		for name := range rule.Spec.Labels {
			keys = append(keys, plan.LabelKey(name))
		}
		for name := range rule.Spec.LabelsFrom {
			keys = append(keys, plan.LabelKey(name))
		}
	}
	for _, node := range s.Nodes {
		for key, owner := range plan.ReadRecord(node, s.Instance, "").Owners() {
			if owner.Kind == plan.Sender {
				keys = append(keys, key)
			}
		}
	}
	return keys
}
