package judge

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

var errMachineUnknown = errors.New("the Node's Machine is unknown")

func (h *hearing) varsFor(program *expr.Program) (expr.Vars, error) {
	if h.variables == nil {
		h.variables = expr.Vars{}
	}
	for name, build := range map[string]func(*Trial) (expr.Value, error){spec.VarNode: (*Trial).node, spec.VarMachine: (*Trial).machine} {
		if _, built := h.variables[name]; built || !program.Uses(name) {
			continue
		}
		value, err := build(h.Trial)
		if err != nil {
			return nil, err
		}
		h.variables[name] = value
	}
	if program.Uses(spec.VarJob) {
		job, err := h.job()
		if err != nil {
			return nil, err
		}
		h.variables[spec.VarJob] = job
	}
	return h.variables, nil
}

func (t *Trial) node() (expr.Value, error) {
	node := *t.Node
	node.ManagedFields, node.ResourceVersion = nil, ""
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&node)
	return withKeyMaps(object), err
}

func (t *Trial) machine() (expr.Value, error) {
	switch facts := t.Findings.Machine; {
	case facts.Unknown != "":
		return nil, fmt.Errorf("%w: %s", errMachineUnknown, facts.Unknown)
	case facts.JSON == nil:
		return nil, nil
	default:
		text, err := facts.JSON()
		if err != nil {
			return nil, err
		}
		return decodeObject(text)
	}
}

func (h *hearing) job() (expr.Value, error) {
	if h.memo.Job == nil {
		return nil, h.jobErr
	}
	return decodeObject(h.memo.Job.Object)
}

func decodeObject(data []byte) (expr.Value, error) {
	value, err := expr.FromJSON(data)
	object, _ := value.(map[string]any)
	return withKeyMaps(object), err
}

// withKeyMaps lets `'key' in x.metadata.labels` be false, not an error, on an object with no labels.
func withKeyMaps(object map[string]any) map[string]any {
	if metadata, found := object["metadata"].(map[string]any); found {
		for _, name := range []string{"labels", "annotations"} {
			if metadata[name] == nil {
				metadata[name] = map[string]any{}
			}
		}
	}
	return object
}
