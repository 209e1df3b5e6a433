package spec

import (
	"encoding/json"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/source/rule/check"
)

// unknownField returns the read up to a field that no Node has, or nil. Such a
// typo would otherwise show only once the expression runs, perhaps in an incident.
func unknownField(read expr.Path) expr.Path {
	if !read.Within(check.VarNode) {
		return nil
	}
	within := reflect.TypeFor[corev1.Node]()
	for i, step := range read[1:] {
		if within.Kind() == reflect.Pointer {
			within = within.Elem()
		}
		if within.Kind() != reflect.Struct || reflect.PointerTo(within).Implements(reflect.TypeFor[json.Marshaler]()) {
			return nil
		}
		if within = typeOfField(within, step); within == nil {
			return read[:i+2]
		}
	}
	return nil
}

func typeOfField(object reflect.Type, name string) reflect.Type {
	for _, field := range reflect.VisibleFields(object) {
		// A deeper field counts only in the inlined TypeMeta, and not in the ObjectMeta.
		inlined := len(field.Index) == 1 || jsonName(object.Field(field.Index[0])) == ""
		if inlined && jsonName(field) == name {
			return field.Type
		}
	}
	return nil
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}
