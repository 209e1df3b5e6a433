package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Selector is a Kubernetes label selector, with limits that let the API server check it.
// +structType=atomic
type Selector struct {
	// MatchLabels lists labels that must all be there, with these values.
	// +optional
	// +nullable
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && !k.matches('^[^/]{254}'))",message="each key must be an optional DNS name and '/', then at most 63 letters, digits, '-', '_' or '.'"
	MatchLabels map[string]LabelValue `json:"matchLabels,omitempty"`
	// MatchExpressions lists requirements that must all be met.
	// +optional
	// +nullable
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	MatchExpressions []Requirement `json:"matchExpressions,omitempty"`
}

// Requirement is one demand on a label.
// +kubebuilder:validation:XValidation:rule="(self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)",message="In and NotIn need values; Exists and DoesNotExist take none"
type Requirement struct {
	// Key is the label's key.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	Key string `json:"key"`
	// Operator relates the label to the values.
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist
	Operator metav1.LabelSelectorOperator `json:"operator"`
	// Values are for In and NotIn.
	// +optional
	// +listType=atomic
	Values []LabelValue `json:"values,omitempty"`
}

// LabelSelector returns the selector in Kubernetes's own type. Nil stays nil, which picks nothing.
func (s *Selector) LabelSelector() *metav1.LabelSelector {
	if s == nil {
		return nil
	}
	selector := &metav1.LabelSelector{MatchLabels: make(map[string]string, len(s.MatchLabels))}
	for key, value := range s.MatchLabels {
		selector.MatchLabels[key] = string(value)
	}
	for _, stated := range s.MatchExpressions {
		requirement := metav1.LabelSelectorRequirement{Key: stated.Key, Operator: stated.Operator}
		for _, value := range stated.Values {
			requirement.Values = append(requirement.Values, string(value))
		}
		selector.MatchExpressions = append(selector.MatchExpressions, requirement)
	}
	return selector
}
