package expr

import (
	"fmt"
	"reflect"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// opaqueType is a CEL type whose values are parsed from text, and read only through functions.
//
// It carries the functions that Kubernetes has for quantities, versions and URLs. Its own
// are built on an older module of CEL, which lacks functions that rules may already use.
type opaqueType[T any] struct {
	celType *cel.Type
	parse   func(string) (T, error)
	compare func(a, b T) int
}

type opaque[T any] struct {
	of     *opaqueType[T]
	native T
}

func (v opaque[T]) Type() ref.Type { return v.of.celType }
func (v opaque[T]) Value() any     { return v.native }

func (v opaque[T]) Equal(other ref.Val) ref.Val {
	same, found := other.(opaque[T])
	if !found {
		return types.MaybeNoSuchOverloadErr(other)
	}
	return types.Bool(v.of.compare(v.native, same.native) == 0)
}

func (v opaque[T]) ConvertToType(to ref.Type) ref.Val {
	if to == types.TypeType {
		return v.of.celType
	}
	return types.NewErr("%s cannot be converted to %s", v.of.celType, to.TypeName())
}

func (v opaque[T]) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("%s cannot be converted to %s", v.of.celType, to)
}

func (t *opaqueType[T]) value(native T, err error) ref.Val {
	if err != nil {
		return types.WrapErr(err)
	}
	return opaque[T]{t, native}
}

// native needs no check: CEL has matched the arguments' types to the overload.
func (*opaqueType[T]) native(value ref.Val) T { return value.(opaque[T]).native }

// parsers declares name(text), and test(text), which says whether that would succeed.
func (t *opaqueType[T]) parsers(name, test string) []cel.EnvOption {
	return append(
		textFunction(name, t.celType, func(text string) ref.Val { return t.value(t.parse(text)) }),
		textFunction(test, cel.BoolType, func(text string) ref.Val {
			_, err := t.parse(text)
			return types.Bool(err == nil)
		})...)
}

func (t *opaqueType[T]) getter(name string, result *cel.Type, get func(T) ref.Val) cel.EnvOption {
	return cel.Function(name, cel.MemberOverload(t.celType.TypeName()+"."+name, []*cel.Type{t.celType}, result,
		cel.UnaryBinding(func(value ref.Val) ref.Val { return get(t.native(value)) })))
}

func (t *opaqueType[T]) method(name string, argument, result *cel.Type, call func(T, ref.Val) ref.Val) cel.EnvOption {
	return cel.Function(name, cel.MemberOverload(t.celType.TypeName()+"."+name+"."+argument.TypeName(), []*cel.Type{t.celType, argument}, result,
		cel.BinaryBinding(func(value, other ref.Val) ref.Val { return call(t.native(value), other) })))
}

func (t *opaqueType[T]) comparisons() []cel.EnvOption {
	return []cel.EnvOption{
		t.method("compareTo", t.celType, cel.IntType, func(a T, b ref.Val) ref.Val { return types.Int(t.compare(a, t.native(b))) }),
		t.method("isLessThan", t.celType, cel.BoolType, func(a T, b ref.Val) ref.Val { return types.Bool(t.compare(a, t.native(b)) < 0) }),
		t.method("isGreaterThan", t.celType, cel.BoolType, func(a T, b ref.Val) ref.Val { return types.Bool(t.compare(a, t.native(b)) > 0) }),
	}
}

func textFunction(name string, result *cel.Type, call func(string) ref.Val) []cel.EnvOption {
	overload := name + ".string"
	return []cel.EnvOption{costsItsLength(overload), cel.Function(name, cel.Overload(overload, []*cel.Type{cel.StringType}, result,
		cel.UnaryBinding(func(text ref.Val) ref.Val { return call(string(text.(types.String))) })))}
}

// costsItsLength charges an overload for reading its first argument, which can be a whole event.
func costsItsLength(overload string) cel.EnvOption {
	return cel.CostModel(cost.Overload(overload, cost.EvalCost(cost.Sum(cost.Const(cost.CallCost), cost.StringScan(cost.Length(cost.Arg(0)))))))
}
