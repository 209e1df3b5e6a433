package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	strictjson "sigs.k8s.io/json"

	"github.com/labelsync/labelsync/services/internal/kube/blank"
)

// Decode reads an object as the API server would: a field that T lacks or that
// is given twice is an error. One that is null counts as missing, except where the watcher would refuse it.
func Decode[T any](o Object) (T, error) {
	var decoded, none T
	if o.repeated != nil {
		return none, o.Errorf("%w", o.repeated)
	}
	var tree map[string]any
	decoder := json.NewDecoder(bytes.NewReader(o.json))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return none, o.Errorf("%w", err)
	}
	problems, err := strictjson.UnmarshalStrict(o.json, new(T))
	if err != nil {
		return none, o.Errorf("%w", locate[T]("", tree, func(value any) any { return value }, err))
	}
	for i, problem := range problems {
		problems[i] = o.Errorf("%w", problem)
	}
	spec, _ := tree["spec"].(blank.Spec)
	for _, mistake := range blank.Errors(spec) {
		problems = append(problems, o.Errorf("%w", mistake))
	}
	dropNulls(tree)
	err = decodeTree(tree, &decoded)
	return decoded, errors.Join(append(problems, err)...)
}

func dropNulls(tree any) {
	switch tree := tree.(type) {
	case map[string]any:
		maps.DeleteFunc(tree, func(_ string, value any) bool { return value == nil })
		for _, value := range tree {
			dropNulls(value)
		}
	case []any:
		for _, value := range tree {
			dropNulls(value)
		}
	}
}

func decodeTree[T any](tree any, target *T) error {
	data, err := json.Marshal(tree)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, target)
}

// locate finds the field behind err by decoding one branch at a time, as the
// decoder names no map key, list index or bad duration. wrap puts a value at path.
func locate[T any](path string, tree any, wrap func(any) any, err error) error {
	fails := func(value any) error { return decodeTree(wrap(value), new(T)) }
	switch tree := tree.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			branch := func(value any) any { return wrap(map[string]any{key: value}) }
			if err := fails(map[string]any{key: tree[key]}); err != nil && fails(map[string]any{}) == nil {
				return locate[T](path+"."+key, tree[key], branch, err)
			}
		}
	case []any:
		for i, item := range tree {
			if err := fails([]any{item}); err != nil && fails([]any{}) == nil {
				return locate[T](fmt.Sprintf("%s[%d]", path, i), item, func(value any) any { return wrap([]any{value}) }, err)
			}
		}
	}
	return fmt.Errorf("%s: %w", strings.TrimPrefix(path, "."), explainType(err))
}

// explainType speaks of the file, not of Go's types.
func explainType(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	expected := "a whole number"
	switch mismatch.Type.Kind() { //nolint:exhaustive // the other kinds in Kubernetes objects are integers
	case reflect.String:
		expected = "text (put quotes around numbers, and around true, false, yes, no, on and off)"
	case reflect.Bool:
		expected = "true or false, without quotes"
	case reflect.Slice:
		expected = "a list"
	case reflect.Map, reflect.Struct:
		expected = "keys and values"
	}
	return fmt.Errorf("got %s, expected %s", mismatch.Value, expected)
}
