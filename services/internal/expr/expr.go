// Package expr compiles and runs the CEL that users write in rules.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
)

// Result is what an expression must yield.
type Result string

// The results.
const (
	Bool Result = "true or false"
	Text Result = "text, a whole number or a boolean"
	List Result = "a list"
	Map  Result = "a map"
	Time Result = "a timestamp, or text such as 2030-01-31T12:00:00Z"

	OptionalText Result = Text + ", or an optional one"
)

func (r Result) accepts(t *cel.Type) bool {
	if r == OptionalText {
		if t.TypeName() == types.OptionalType.TypeName() {
			t = t.Parameters()[0]
		}
		return Text.accepts(t)
	}
	kinds := map[Result][]cel.Kind{
		Bool: {cel.BoolKind},
		Text: {cel.StringKind, cel.IntKind, cel.UintKind, cel.DoubleKind, cel.BoolKind},
		List: {cel.ListKind},
		Map:  {cel.MapKind},
		Time: {cel.TimestampKind, cel.StringKind},
	}
	return t.Kind() == cel.DynKind || slices.Contains(kinds[r], t.Kind())
}

// Env is a set of variables that expressions may read. It is safe for concurrent use.
type Env struct {
	cel       *cel.Env
	costLimit uint64
}

// NewEnv declares the variables, each of which holds any JSON value. A run that
// costs more than costLimit fails; a unit is about one operation.
func NewEnv(costLimit uint64, variables ...string) *Env {
	options := []cel.EnvOption{
		cel.CustomTypeAdapter(orderedAdapter{}),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.DefaultUTCTimeZone(true),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		ext.Strings(), ext.Lists(), ext.Sets(), ext.Bindings(), ext.Regex(),
		ext.Network(), ext.Encoders(ext.EncodersVersion(1)),
	}
	options = slices.Concat(options, labelFunctions(), jsonFunctions(), quantityFunctions(), semverFunctions(), urlFunctions())
	for _, name := range variables {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	env, err := cel.NewEnv(options...)
	if err != nil {
		panic(err) // no input reaches the options
	}
	return &Env{cel: env, costLimit: costLimit}
}

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	text    string
	program cel.Program
	reads   []Path
	// content is reads, less the variables that are only compared with null.
	content  []Path
	warnings []string
	limit    uint64
	meter    *Meter
}

// Compile checks text. Its error is one line that begins with the position, as LINE:COLUMN.
func (e *Env) Compile(text string, want Result) (*Program, error) {
	checked, issues := e.cel.Compile(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		message := strings.TrimSuffix(first.Message, " (in container '')")
		return nil, errors.New(position(first.Location.Line(), first.Location.Column()) + strings.ReplaceAll(message, "\n", " "))
	}
	if !want.accepts(checked.OutputType()) {
		return nil, fmt.Errorf("%sthe result has type %s: expected %s", position(1, 0), checked.OutputType(), want)
	}
	program, err := e.cel.Program(checked, cel.CostLimit(e.costLimit), cel.OptimizeRegex(interpreter.MatchesRegexOptimization))
	if err != nil {
		return nil, fmt.Errorf("%s%w", position(1, 0), err)
	}
	reads, content := pathsRead(checked)
	return &Program{text: text, program: program, reads: reads, content: content, warnings: textComparisons(checked), limit: e.costLimit}, nil
}

// position takes CEL's columns, which count from 0.
func position(line, column int) string {
	return fmt.Sprintf("%d:%d: ", max(line, 1), max(column, 0)+1)
}

// String is the expression as it was written.
func (p *Program) String() string { return p.text }
