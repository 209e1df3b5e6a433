package upgrade_test

import (
	"slices"
	"strings"
	"testing"
)

const (
	variableTag     = "`env:\"(\\w+)"
	variableDefault = "`env:\"(\\w+, default=[^\"]*)\""
	variableName    = `(?:env:|Getenv\(|LookupEnv\()"(\w+)`
)

func TestReleasedVariablesRemain(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released, today version) {
		checkKept(t, "variable", released.grep(t, "services", variableName), today.grep(t, "services", variableName))
		checkKept(t, "default", released.grep(t, "services", variableDefault), today.grep(t, "services", variableDefault))
	})
}

// A service that names a variable when its value is bad still reads that variable.
func TestServicesStillReadTheirReleasedVariables(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released, today version) {
		variables := slices.Compact(slices.Sorted(slices.Values(released.grep(t, "services", variableTag))))
		dir, before, now := t.TempDir(), released.binary(t), today.binary(t)
		for _, service := range []string{"watcher", "worker", "gateway", "openstack"} {
			// With no good LABELSYNC_NATS_URL, each of these stops once it has read its settings.
			refuses := func(binary, variable string) bool {
				_, complaint, ok := execute(t, dir, []string{"HOME=" + dir, variable + "=%("}, binary, service)
				return !ok && strings.Contains(complaint, variable) && !strings.Contains(complaint, "is not set")
			}
			read := slices.DeleteFunc(slices.Clone(variables), func(variable string) bool { return !refuses(before, variable) })
			stillRead := slices.DeleteFunc(slices.Clone(read), func(variable string) bool { return !refuses(now, variable) })
			checkKept(t, service+"'s variable", read, stillRead)
		}
	})
}
