package check

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
)

// ErrMachineUnknown means that an expression reads `machine`, and it cannot be told whether the Node has one.
var ErrMachineUnknown = errors.New("the Node's Machine is unknown")

// Memo is what one rule's checks keep in the Node's record.
type Memo struct {
	Job *JobResult `json:"job,omitempty"`
	// NamedSince is set if a Pod counts only because its machine registered again.
	NamedSince *time.Time `json:"namedSince,omitempty"`
}

// Input is what checks read on one Node. It serves one rule after another.
type Input struct {
	source.Subject
	Machine   source.MachineFacts
	Informers informers.Set
	// Memo is the present rule's, and checks may change it.
	Memo Memo

	// jobErr is why it is unknown whether the present rule's Job has succeeded.
	jobErr error
	// variables holds `node` and `machine`, each from when an expression first reads it.
	variables expr.Vars
}

// Begin turns to the next rule, whose Memo has been set. An error says why that
// could not be brought up to date; the checks then go by what it remembers.
func (in *Input) Begin(rule *Compiled) error {
	in.jobErr = nil
	return in.findJob(rule)
}

// Vars returns at least the variables that the program reads.
func (in *Input) Vars(program *expr.Program) (expr.Vars, error) {
	if in.variables == nil {
		in.variables = expr.Vars{}
	}
	for name, build := range map[string]func(*Input) (expr.Value, error){VarNode: (*Input).node, VarMachine: (*Input).machine} {
		if _, built := in.variables[name]; built || !program.Uses(name) {
			continue
		}
		value, err := build(in)
		if err != nil {
			return nil, err
		}
		in.variables[name] = value
	}
	if program.Uses(VarJob) {
		job, err := in.job()
		if err != nil {
			return nil, err
		}
		in.variables[VarJob] = job
	}
	return in.variables, nil
}

func (in *Input) node() (expr.Value, error) {
	node := *in.Node
	node.ManagedFields, node.ResourceVersion = nil, ""
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&node)
	return withKeyMaps(object), err
}

func (in *Input) machine() (expr.Value, error) {
	switch facts := in.Machine; {
	case facts.Unknown != "":
		return nil, fmt.Errorf("%w: %s", ErrMachineUnknown, facts.Unknown)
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

func (in *Input) job() (expr.Value, error) {
	if in.Memo.Job == nil {
		return nil, in.jobErr
	}
	return decodeObject(in.Memo.Job.Object)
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
