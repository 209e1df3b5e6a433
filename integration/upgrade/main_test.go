// Package upgrade_test holds today's labelsync to what each release stored and offered.
// It sees both only from outside: as binaries, and as trees of files.
package upgrade_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/binaries"
	"github.com/labelsync/labelsync/integration/harness/chart"
	"github.com/labelsync/labelsync/integration/harness/process"
)

func TestMain(m *testing.M) { harness.Main(m) }

// version is a release of labelsync, or the checkout.
type version struct {
	tree  string
	build func() (string, error)
}

// forEachRelease runs a test against every release, in parallel with the other tests.
func forEachRelease(t *testing.T, test func(t *testing.T, released, today version)) {
	t.Parallel()
	if testing.Short() {
		t.Skip("builds the releases, which -short leaves out")
	}
	root, err := binaries.Root()
	harness.Must(t, err)
	for _, release := range binaries.Releases {
		t.Run(release.String(), func(t *testing.T) {
			t.Parallel()
			tree, err := release.Tree(t.Context())
			if errors.Is(err, binaries.ErrNoHistory) {
				lacking(t, "the whole history (git fetch --unshallow)", err)
			}
			harness.Must(t, err)
			build := func() (string, error) { return release.Labelsync(t.Context()) }
			test(t, version{tree, build}, version{root, binaries.Labelsync})
		})
	}
}

// lacking skips a test that needs something this machine lacks. Under CI=true it fails instead.
func lacking(t *testing.T, what string, cause error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("needs %s, and CI=true forbids skipping: %v", what, cause)
	}
	t.Skipf("needs %s: %v", what, cause)
}

func (v version) binary(t *testing.T) string {
	t.Helper()
	path, err := v.build()
	harness.Must(t, err)
	return path
}

func (v version) path(name string) string { return filepath.Join(v.tree, name) }

func (v version) manifests() chart.Manifests {
	return chart.Manifests{Files: os.DirFS(v.path("deploy/manifests"))}
}

func (v version) read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(v.path(name))
	harness.Must(t, err)
	return string(content)
}

// glob fails the test if nothing matches, since a check of no files would pass.
func (v version) glob(t *testing.T, pattern string) []string {
	t.Helper()
	names, err := fs.Glob(os.DirFS(v.tree), pattern)
	if err != nil || len(names) == 0 {
		t.Fatalf("%s has no %s: %v", v.tree, pattern, err)
	}
	return names
}

// goFiles returns the Go files in and below a folder, less the tests.
func (v version) goFiles(t *testing.T, folder string) (names []string) {
	t.Helper()
	harness.Must(t, fs.WalkDir(os.DirFS(v.tree), folder, func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// grep returns the first group of each match in the goFiles of a folder, and requires one.
func (v version) grep(t *testing.T, folder, pattern string) (found []string) {
	t.Helper()
	expression := regexp.MustCompile(pattern)
	for _, name := range v.goFiles(t, folder) {
		for _, match := range expression.FindAllStringSubmatch(v.read(t, name), -1) {
			found = append(found, match[1])
		}
	}
	if len(found) == 0 {
		t.Fatalf("nothing in %s matches %s", v.path(folder), pattern)
	}
	return found
}

// execute runs a program to its end with exactly the environment env.
func execute(t *testing.T, dir string, env []string, program string, args ...string) (stdout, stderr string, ok bool) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	var out, complaints strings.Builder
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append([]string{}, env...), &out, &complaints
	harness.Must(t, process.Bind(cmd))
	err := cmd.Run()
	if !errors.As(err, new(*exec.ExitError)) {
		harness.Must(t, err)
	}
	return out.String(), complaints.String(), err == nil
}

// output is execute for a program that must succeed.
func output(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	stdout, stderr, ok := execute(t, dir, env, program, args...)
	if !ok {
		t.Fatalf("%s %q failed:\n%s%s", program, args, stdout, stderr)
	}
	return stdout
}

// checkKept requires that today has all that the release had.
func checkKept(t *testing.T, what string, released, today []string) {
	t.Helper()
	if len(released) == 0 {
		t.Errorf("found no %s in the release", what)
	}
	for _, lost := range sets.List(sets.New(released...).Delete(today...)) {
		t.Errorf("the release has the %s %s, and today has not", what, lost)
	}
}
