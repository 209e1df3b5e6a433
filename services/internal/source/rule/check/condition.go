package check

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
)

const maxConditionLength = 316

// condition holds while the Node reports it.
type condition v1alpha1.ConditionCheck

func compileCondition(c *Compiler, path *field.Path, stated v1alpha1.BasicCheck) Check {
	if stated.Condition == nil {
		return nil
	}
	want := condition{Type: stated.Condition.Type, Status: cmp.Or(stated.Condition.Status, corev1.ConditionTrue)}
	if want.Type == "" {
		c.Fail(field.Required(path.Child("type"), ""))
	} else if len([]rune(want.Type)) > maxConditionLength {
		c.Fail(field.TooLong(path.Child("type"), "", maxConditionLength))
	}
	OneOf(c, path.Child("status"), want.Status, corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown)
	return want
}

func (c condition) String() string            { return fmt.Sprintf("condition %s is %s", c.Type, c.Status) }
func (condition) Informers() []informers.Spec { return nil }
func (c condition) KubeletInputs() []string   { return []string{"condition " + c.Type} }
func (condition) Warnings() []string          { return nil }

func (c condition) Evaluate(in *Input) Result {
	seen := in.Transitions.Of(corev1.NodeConditionType(c.Type), c.Status)
	for i := range in.Node.Status.Conditions {
		if reported := &in.Node.Status.Conditions[i]; string(reported.Type) == c.Type {
			return Result{Holds: cmp.Or(reported.Status, corev1.ConditionUnknown) == c.Status, Since: reported.LastTransitionTime.Time, Seen: seen}
		}
	}
	return Result{Holds: c.Status == corev1.ConditionUnknown, Seen: seen}
}
