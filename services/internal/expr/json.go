package expr

import (
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

func jsonFunctions() []cel.EnvOption {
	return textFunction("json.decode", cel.DynType, func(text string) ref.Val {
		value, err := FromJSON([]byte(text))
		if err != nil {
			return types.NewErr("the argument of json.decode is not JSON: %v", err)
		}
		return orderedAdapter{}.NativeToValue(value)
	})
}
