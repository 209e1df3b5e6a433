package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The reasons of a NodeRule's or NodeGate's Ready condition.
const (
	// ReasonActive goes with Ready=True: the object is in force.
	ReasonActive = "Active"
	// ReasonDryRun goes with Ready=True: the object is evaluated, and changes nothing.
	ReasonDryRun = "DryRun"
	// ReasonSuspended goes with Ready=False: spec.suspend is set.
	ReasonSuspended = "Suspended"
	// ReasonInvalid goes with Ready=False: the spec has a mistake, and the object is frozen.
	ReasonInvalid = "InvalidSpec"
	// ReasonEvaluationFailed goes with Ready=False: on some Nodes a check cannot be
	// read, or an expression fails. The other Nodes are served.
	ReasonEvaluationFailed = "EvaluationFailed"
)

// Status sums up a NodeRule or NodeGate over all Nodes, and over all clusters of a fleet.
type Status struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions holds Ready, which gives the cause when the object is broken.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Warnings point out what is allowed, but may not be meant.
	// +optional
	// +listType=atomic
	Warnings []string `json:"warnings,omitempty"`
	// Matched counts the Nodes that the selector picks.
	// +optional
	Matched int32 `json:"matched"`
	// Waiting counts the matched Nodes on which a rule's checks do not hold, or a gate's taint stays.
	// +optional
	Waiting int32 `json:"waiting"`
	// Held counts the Nodes on which a budget holds back a change.
	// +optional
	Held int32 `json:"held"`
	// Conflicting counts the Nodes on which another source or writer has its way with an entry.
	// +optional
	Conflicting int32 `json:"conflicting"`
	// Failing counts the Nodes on which a check cannot be read, or an entry is invalid or refused.
	// +optional
	Failing int32 `json:"failing"`
	// Picked counts the Nodes that have a seat of a NodeRule's pick.
	// +optional
	Picked int32 `json:"picked,omitempty"`
}
