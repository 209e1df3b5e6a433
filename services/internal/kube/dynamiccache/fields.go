package dynamiccache

import (
	"maps"
	"slices"
)

// Fields is a tree of the fields to keep. A field with no Fields of its own is kept whole, as is an object with none.
type Fields map[string]Fields

// FieldsOf returns the tree of the paths. An empty path stands for the whole object.
func FieldsOf(paths ...[]string) Fields {
	below := map[string][][]string{}
	for _, path := range paths {
		if len(path) == 0 {
			return nil
		}
		below[path[0]] = append(below[path[0]], path[1:])
	}
	fields := make(Fields, len(below))
	for name, rest := range below {
		fields[name] = FieldsOf(rest...)
	}
	return fields
}

// Paths is the reverse of FieldsOf. The paths are sorted, and none lies within another.
func (f Fields) Paths() (paths [][]string) {
	if len(f) == 0 {
		return [][]string{{}}
	}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		for _, rest := range f[name].Paths() {
			paths = append(paths, append([]string{name}, rest...))
		}
	}
	return paths
}

func (f Fields) equal(other Fields) bool { return maps.EqualFunc(f, other, Fields.equal) }

// extract shares the fields that are kept whole with object.
func (f Fields) extract(object map[string]any) map[string]any {
	if len(f) == 0 {
		return object
	}
	kept := make(map[string]any, len(f))
	for name, inner := range f {
		value, found := object[name]
		if nested, isObject := value.(map[string]any); isObject {
			kept[name] = inner.extract(nested)
		} else if found {
			kept[name] = value
		}
	}
	return kept
}
