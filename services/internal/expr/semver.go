package expr

import (
	"fmt"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/blang/semver/v4"
)

var semverType = &opaqueType[semver.Version]{
	celType: cel.OpaqueType("kubernetes.Semver"),
	compare: semver.Version.Compare,
	parse:   func(text string) (semver.Version, error) { return parseSemver(text, false) },
}

// parseSemver, with normalize, also takes a leading v, leading zeros, and a version with one or two parts.
func parseSemver(text string, normalize bool) (semver.Version, error) {
	version, err := semver.ParseTolerant(text)
	if err != nil {
		return version, fmt.Errorf("%.60q is no version, such as 1.31.2", text)
	}
	if _, err := semver.Parse(text); err != nil && !normalize {
		return version, fmt.Errorf("%.60q is no strict semantic version: write semver(text, true)", text)
	}
	return version, nil
}

func semverFunctions() []cel.EnvOption {
	t := semverType
	normalizing := func(name string, result *cel.Type, of func(semver.Version, error) ref.Val) []cel.EnvOption {
		overload := name + ".normalize"
		return []cel.EnvOption{costsItsLength(overload), cel.Function(name, cel.Overload(overload, []*cel.Type{cel.StringType, cel.BoolType}, result,
			cel.BinaryBinding(func(text, normalize ref.Val) ref.Val {
				return of(parseSemver(string(text.(types.String)), normalize == types.True))
			})))}
	}
	part := func(name string, of func(semver.Version) uint64) cel.EnvOption {
		return t.getter(name, cel.IntType, func(v semver.Version) ref.Val { return types.Uint(of(v)).ConvertToType(types.IntType) })
	}
	return slices.Concat(t.parsers("semver", "isSemver"), t.comparisons(),
		normalizing("semver", t.celType, t.value),
		normalizing("isSemver", cel.BoolType, func(_ semver.Version, err error) ref.Val { return types.Bool(err == nil) }),
		[]cel.EnvOption{
			part("major", func(v semver.Version) uint64 { return v.Major }),
			part("minor", func(v semver.Version) uint64 { return v.Minor }),
			part("patch", func(v semver.Version) uint64 { return v.Patch }),
		})
}
