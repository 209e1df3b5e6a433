package check

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
)

// Drained, if true, holds while the Node has a drain and all its drains have finished. If false it holds otherwise.
type Drained bool

func compileDrained(_ *Compiler, _ *field.Path, stated v1alpha1.BasicCheck) Check {
	if stated.Drained == nil {
		return nil
	}
	return Drained(*stated.Drained)
}

func (d Drained) String() string {
	if d {
		return "the Node is drained"
	}
	return "the Node is not drained"
}

func (Drained) Informers() []informers.Spec { return nil }
func (Drained) Warnings() []string          { return nil }

// KubeletInputs has the Pods, which a kubelet can delete or report as finished.
func (Drained) KubeletInputs() []string { return []string{"the status of its Pods"} }

func (d Drained) Evaluate(in *Input) Result {
	finished := in.Record.Drained()
	return Result{Holds: !finished.IsZero() == bool(d), Since: finished, Seen: finished}
}
