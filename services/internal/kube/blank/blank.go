// Package blank finds the values that were left blank in a rule's spec, where
// leaving out their keys would make the rule pick more Nodes, or lose an entry.
//
// YAML reads `key:` as null. The CRDs keep such a null, but client-side `kubectl apply`
// drops it before sending, and then only its annotation shows what the file said.
package blank

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Spec is a spec as JSON has it. Its Go type cannot tell null from empty.
type Spec = map[string]any

const (
	giveText  = `it is blank: write "" for an empty value, or remove the key`
	giveValue = "it is blank: give it a value, or remove it"
	picksAll  = "it is blank, so the selector would pick everything: write {} if that is meant"
	matchAll  = "it is blank, so every item would match: remove the key if that is meant"
)

var (
	// keyed has the advice for a blank in each map whose keys are the user's.
	keyed = map[string]string{"matchLabels": giveText, "labels": giveText, "annotations": giveText, "labelsFrom": giveValue, "annotationsFrom": giveValue}
	// limits are the fields of a NodeBudget without which it lets more through.
	limits = []string{"maxNodes", "maxUnavailable", "maxDomains", "haltAbove", "rate", "topologyKey", "windows", "days"}
	// narrowing fields, and those inside them, each make a rule apply to fewer Nodes, or spare Pods.
	narrowing = []string{"pick", "object", "drain"}
)

// step is a key, or a place in a list.
type step struct {
	key   string
	index int
}

type blank struct {
	steps []step
	err   *field.Error
}

// Errors has a mistake for each blank.
func Errors(spec Spec) field.ErrorList {
	var errs field.ErrorList
	for _, b := range find(spec) {
		errs = append(errs, b.err)
	}
	return errs
}

// Restore returns the object's spec with the blanks that `kubectl apply` dropped. A key that has been given a value since keeps it.
func Restore(object *unstructured.Unstructured) Spec {
	spec, _ := object.Object["spec"].(Spec)
	var applied struct {
		Spec Spec `json:"spec"`
	}
	// Without an annotation that can be read, the spec is all there is.
	if spec == nil || json.Unmarshal([]byte(object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &applied) != nil {
		return spec
	}
	spec = runtime.DeepCopyJSON(spec)
	for _, b := range find(applied.Spec) {
		putNull(spec, b.steps)
	}
	return spec
}

func putNull(tree any, steps []step) {
	next, rest := steps[0], steps[1:]
	switch tree := tree.(type) {
	case []any:
		if len(rest) > 0 && next.index < len(tree) {
			putNull(tree[next.index], rest)
		}
	case Spec:
		if len(rest) == 0 {
			if _, found := tree[next.key]; !found {
				tree[next.key] = nil
			}
			return
		}
		if tree[next.key] == nil && keyed[next.key] != "" {
			tree[next.key] = Spec{}
		}
		putNull(tree[next.key], rest)
	}
}

func find(spec Spec) (blanks []blank) {
	var walk func(tree any, name string, path *field.Path, steps []step)
	visit := func(value any, name string, path *field.Path, steps []step, advice string) {
		if value != nil {
			walk(value, name, path, steps)
		} else if advice != "" {
			blanks = append(blanks, blank{slices.Clone(steps), field.Invalid(path, field.OmitValueType{}, advice)})
		}
	}
	walk = func(tree any, name string, path *field.Path, steps []step) {
		switch tree := tree.(type) {
		case []any:
			for i, item := range tree {
				visit(item, "", path.Index(i), append(steps, step{index: i}), giveValue)
			}
		case Spec:
			for _, key := range slices.Sorted(maps.Keys(tree)) {
				if advice := keyed[name]; advice != "" {
					visit(tree[key], "", path.Key(key), append(steps, step{key: key}), advice)
				} else {
					visit(tree[key], key, path.Child(key), append(steps, step{key: key}), adviceFor(name, tree, key))
				}
			}
		}
	}
	walk(spec, "spec", field.NewPath("spec"), nil)
	return blanks
}

// adviceFor is empty for a field that may be null: some clients send every field that is not set that way.
func adviceFor(name string, fields Spec, key string) string {
	matchLabels, _ := fields["matchLabels"].(Spec)
	matchExpressions, _ := fields["matchExpressions"].([]any)
	switch {
	case (key == "matchLabels" || key == "matchExpressions") && len(matchLabels)+len(matchExpressions) == 0:
		return picksAll
	case name == "spec" && key == "match":
		return matchAll
	case slices.Contains(narrowing, name), slices.Contains(narrowing, key), slices.Contains(limits, key):
		return giveValue
	}
	return ""
}
