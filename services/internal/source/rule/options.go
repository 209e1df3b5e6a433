// Package rule is the kind of source behind NodeRules and NodeGates. Its
// sub-packages follow them (catalog), compile them (spec) and their checks (check), watch
// what those read (informers), evaluate them on a Node (eval) and sum up the results (status).
package rule

import (
	"log/slog"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// Options are what the kind needs to start.
type Options struct {
	Instance string
	// Config reaches the cluster that holds the rules.
	Config *rest.Config
	Log    *slog.Logger
	// ReadOnly writes no status.
	ReadOnly bool
	// Leading is asked just before each write of a status. Nil means always.
	Leading func() bool
	Overlay Overlay
}

// Overlay holds objects that count as if they had been applied. They replace
// the cluster's of the same name, and need no CRD. As in the cluster, one whose
// label names another instance is not read.
type Overlay struct {
	Rules []v1alpha1.NodeRule
	Gates []v1alpha1.NodeGate
}

// ValidateRule returns what the schema would refuse or the compiler rejects, and the warnings.
func ValidateRule(object *v1alpha1.NodeRule) (errs field.ErrorList, warnings []string) {
	compiled := spec.CompileRule(object)
	return compiled.Errors, compiled.Warnings
}

// ValidateGate is ValidateRule for a NodeGate.
func ValidateGate(object *v1alpha1.NodeGate) (errs field.ErrorList, warnings []string) {
	compiled := spec.CompileGate(object)
	return compiled.Errors, compiled.Warnings
}
