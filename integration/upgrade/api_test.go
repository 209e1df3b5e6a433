package upgrade_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/labelsync/labelsync/integration/harness"
)

func TestReleasedGoPackagesStayCompatible(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released, today version) {
		env := append(os.Environ(), "GOWORK=off")
		// With -n, go builds the tool into its cache and prints the path.
		apidiff := strings.TrimSpace(output(t, today.path(".tools/apidiff"), env, "go", "tool", "-n", "apidiff"))
		packages := strings.Fields(output(t, released.tree, env, "go", "list", "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./pkg/..."))
		if len(packages) == 0 {
			t.Fatal("the release has no packages in pkg")
		}
		for _, name := range packages {
			export := filepath.Join(t.TempDir(), "export")
			output(t, released.tree, env, apidiff, "-w", export, name)
			// apidiff exits with 0 whatever it finds.
			if changes := output(t, today.tree, env, apidiff, "-incompatible", export, name); changes != "" {
				t.Errorf("%s has incompatible changes:\n%s", name, changes)
			}
		}
	})
}

// apidiff does not look at struct tags.
func TestReleasedGoTypesKeepTheirJSONNames(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released, today version) {
		checkKept(t, "JSON field", jsonNames(t, released), jsonNames(t, today))
	})
}

// jsonNames returns the JSON name of each tagged field of the exported types in pkg.
func jsonNames(t *testing.T, v version) (names []string) {
	t.Helper()
	for _, name := range v.goFiles(t, "pkg") {
		file, err := parser.ParseFile(token.NewFileSet(), v.path(name), nil, parser.SkipObjectResolution)
		harness.Must(t, err)
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.TypeSpec)
			if !ok || !spec.Name.IsExported() {
				continue
			}
			for inner := range ast.Preorder(spec.Type) {
				if field, ok := inner.(*ast.Field); ok && field.Tag != nil && len(field.Names) > 0 {
					tag, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
					names = append(names, path.Dir(name)+"."+spec.Name.Name+"."+field.Names[0].Name+" as "+tag)
				}
			}
		}
	}
	return names
}
