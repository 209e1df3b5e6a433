package expr

import (
	"fmt"
	"regexp"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Kubernetes works out every digit of a number such as 1e999999999, which takes minutes.
var tooManyDigits = regexp.MustCompile(`[0-9]{100}|[eE][-+]?0*[1-9][0-9]{2}`)

var quantityType = &opaqueType[resource.Quantity]{
	celType: cel.OpaqueType("kubernetes.Quantity"),
	compare: func(a, b resource.Quantity) int { return a.Cmp(b) },
	parse: func(text string) (resource.Quantity, error) {
		if tooManyDigits.MatchString(text) {
			return resource.Quantity{}, fmt.Errorf("the quantity %.60q has 100 digits or more", text)
		}
		parsed, err := resource.ParseQuantity(text)
		if err != nil {
			return parsed, fmt.Errorf("%.60q is no quantity, such as 16Gi or 500m", text)
		}
		return parsed, nil
	},
}

func quantityFunctions() []cel.EnvOption {
	t := quantityType
	options := slices.Concat(t.parsers("quantity", "isQuantity"), t.comparisons(), []cel.EnvOption{
		t.getter("asApproximateFloat", cel.DoubleType, func(q resource.Quantity) ref.Val { return types.Double(q.AsApproximateFloat64()) }),
		t.getter("isInteger", cel.BoolType, func(q resource.Quantity) ref.Val {
			_, fits := q.AsInt64()
			return types.Bool(fits)
		}),
		t.getter("asInteger", cel.IntType, func(q resource.Quantity) ref.Val {
			if number, fits := q.AsInt64(); fits {
				return types.Int(number)
			}
			return types.NewErr("the quantity %s cannot be converted to an integer: use asApproximateFloat", &q)
		}),
		// Kubernetes documents q.sign(), and declares sign(q).
		t.getter("sign", cel.IntType, signOf),
		cel.Function("sign", cel.Overload("sign.quantity", []*cel.Type{t.celType}, cel.IntType,
			cel.UnaryBinding(func(q ref.Val) ref.Val { return signOf(t.native(q)) }))),
	})
	for name, apply := range map[string]func(*resource.Quantity, resource.Quantity){"add": (*resource.Quantity).Add, "sub": (*resource.Quantity).Sub} {
		with := func(a, b resource.Quantity) ref.Val {
			result := a.DeepCopy()
			apply(&result, b)
			return t.value(result, nil)
		}
		options = append(options,
			t.method(name, t.celType, t.celType, func(a resource.Quantity, b ref.Val) ref.Val { return with(a, t.native(b)) }),
			t.method(name, cel.IntType, t.celType, func(a resource.Quantity, b ref.Val) ref.Val {
				return with(a, *resource.NewQuantity(int64(b.(types.Int)), a.Format))
			}))
	}
	return options
}

func signOf(q resource.Quantity) ref.Val { return types.Int(q.Sign()) }
