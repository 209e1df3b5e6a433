package check

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
)

// expression holds while it is true.
type expression struct{ program *expr.Program }

func compileExpression(c *Compiler, path *field.Path, stated v1alpha1.BasicCheck) Check {
	if stated.Expression == "" {
		return nil
	}
	return expression{c.Expression(path, string(stated.Expression), expr.Bool)}
}

func (e expression) String() string            { return strings.Join(strings.Fields(e.program.String()), " ") }
func (expression) Informers() []informers.Spec { return nil }
func (expression) Warnings() []string          { return nil }

// KubeletInputs has none of its own: package spec warns of what any of Compiled.Programs reads.
func (expression) KubeletInputs() []string { return nil }

func (e expression) Evaluate(in *Input) Result {
	vars, err := in.Vars(e.program)
	if err != nil {
		return Result{Err: err}
	}
	holds, err := e.program.Bool(vars)
	return Result{Holds: holds, Err: err}
}
