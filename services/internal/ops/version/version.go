// Package version says which build of labelsync this is.
package version

import "runtime/debug"

// release is set by the linker in release builds.
var release string

// String is the release, else the module version that Go recorded, else "devel".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
