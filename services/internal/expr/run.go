package expr

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/util/json"
)

// Value is a variable's value: nil, a bool, string, int64 or float64, a slice
// or string-keyed map of Values, or an element of a List result.
type Value = any

// Vars gives each variable its value. Runs do not change it.
type Vars map[string]Value

// FromJSON decodes data, keeping whole numbers exact.
func FromJSON(data []byte) (Value, error) {
	var value Value
	err := json.Unmarshal(data, &value)
	return value, err
}

// activation gives one run its variables.
type activation struct {
	vars Vars
	loss loss
}

func (a *activation) ResolveName(name string) (any, bool) {
	if name == lossVariable {
		return &a.loss, true
	}
	value, found := a.vars[name]
	return value, found
}

func (*activation) Parent() cel.Activation { return nil }

func (p *Program) run(vars Vars) (ref.Val, error) { return p.runIn(&activation{vars: vars}) }

func (p *Program) runIn(a *activation) (ref.Val, error) {
	value, details, err := p.program.Eval(a)
	p.charge(details)
	if err != nil {
		// Errors can quote the input, which has any length.
		return nil, fmt.Errorf("%.300s", err.Error())
	}
	return value, nil
}

func wrongType(value ref.Val, want Result) error {
	return fmt.Errorf("the result has type %s: expected %s", value.Type().TypeName(), want)
}

// Bool runs an expression that must be true or false.
func (p *Program) Bool(vars Vars) (bool, error) {
	value, err := p.run(vars)
	if err != nil {
		return false, err
	}
	result, isBool := value.(types.Bool)
	if !isBool {
		return false, wrongType(value, Bool)
	}
	return bool(result), nil
}

// Text runs an expression that must yield text. Whole numbers and booleans become plain text.
func (p *Program) Text(vars Vars) (string, error) {
	value, err := p.run(vars)
	if err != nil {
		return "", err
	}
	return textOf(value)
}

func textOf(value ref.Val) (string, error) {
	switch value := value.(type) {
	case types.String:
		return string(value), nil
	case types.Bool, types.Int, types.Uint:
		return fmt.Sprint(value.Value()), nil
	case types.Double:
		// Past 2^53 the digits are no longer those that were sent.
		if number := float64(value); number == math.Trunc(number) && math.Abs(number) <= 1<<53 {
			return strconv.FormatInt(int64(number), 10), nil
		}
		return "", fmt.Errorf("the result %v is not an exact whole number: convert it with string() or int()", float64(value))
	}
	return "", wrongType(value, Text)
}

// Time runs an expression that must yield a timestamp, or its text in RFC 3339.
func (p *Program) Time(vars Vars) (time.Time, error) {
	value, err := p.run(vars)
	if err != nil {
		return time.Time{}, err
	}
	switch value := value.(type) {
	case types.Timestamp:
		return value.Time, nil
	case types.String:
		parsed, err := time.Parse(time.RFC3339, string(value))
		if err != nil {
			return time.Time{}, fmt.Errorf("the result is %.60q: expected %s", string(value), Time)
		}
		return parsed, nil
	}
	return time.Time{}, wrongType(value, Time)
}

// List runs an expression that must yield a list. Each element can be a variable of another run.
func (p *Program) List(vars Vars) ([]Value, error) {
	value, err := p.run(vars)
	if err != nil {
		return nil, err
	}
	list, isList := value.(traits.Lister)
	if !isList {
		return nil, wrongType(value, List)
	}
	var elements []Value
	for iterator := list.Iterator(); iterator.HasNext() == types.True; {
		elements = append(elements, iterator.Next())
	}
	return elements, nil
}

// Meter adds up the cost of many runs. It is for one goroutine.
type Meter struct{ Spent uint64 }

// On returns the program with its runs charged to meter.
func (p *Program) On(meter *Meter) *Program {
	metered := *p
	metered.meter = meter
	return &metered
}

func (p *Program) charge(details *cel.EvalDetails) {
	if p.meter == nil {
		return
	}
	cost := p.limit // a run that was cut off tells no cost
	if actual := details.ActualCost(); actual != nil {
		cost = *actual
	}
	// Even a constant takes time.
	p.meter.Spent += max(1, min(cost, p.limit))
}
