package deploy_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/process"
)

// startRegistry runs one on loopback, and returns its address.
func startRegistry(t *testing.T) string {
	t.Helper()
	address, err := process.ReserveAddress(t.Context())
	harness.Must(t, err)
	crane := filepath.Join(tool{t: t}.run(".tools/path", "crane"), "crane")
	registry, err := process.Start("registry", crane, []string{"registry", "serve", "--address", address}, nil)
	harness.Must(t, err)
	t.Cleanup(registry.Kill)
	harness.Must(t, registry.Until(t.Context(), "the registry", func() error {
		_, err := process.Get(t.Context(), address, "/v2/")
		return err
	}))
	return address
}

// checkPublishing takes a folder with the archive of v1.2.3 for this machine.
func checkPublishing(t *testing.T, dist string) {
	if runtime.GOOS != "linux" {
		t.Skip("deploy/publish needs Linux")
	}
	registry, platform := startRegistry(t)+"/team", "linux_"+runtime.GOARCH
	settings := []string{"DIST=" + dist, "DOWNLOAD_URL=https://example.com/v1.2.3", "PLAIN_HTTP=true", "DOCKER_CONFIG=" + t.TempDir(), "REGISTRY="}
	publish := tool{t: t, command: []string{"deploy/publish"}, settings: settings}
	publish.refuses("REGISTRY is ''", "v1.2.3")
	publish.settings = append(publish.settings, "REGISTRY="+registry)
	publish.refuses("expected one such as v1.2.3", "1.2")
	publish.refuses("run deploy/release v1.2.4 first", "v1.2.4")
	publish.run("v1.2.3")
	pinned, shell := tool{t: t, command: []string{".tools/run"}, settings: settings}, tool{t: t, command: []string{"bash", "-ec"}}

	image := registry + "/labelsync:v1.2.3"
	var index struct {
		Manifests []struct {
			Platform struct{ OS, Architecture string }
		}
	}
	harness.Must(t, json.Unmarshal([]byte(pinned.run("crane", "manifest", image)), &index))
	if got := fmt.Sprint(index.Manifests); got != "[{{linux "+runtime.GOARCH+"}}]" {
		t.Errorf("the image's platforms are %s", got)
	}
	var built struct {
		Config struct {
			Env, Entrypoint []string
			User            string
		}
	}
	forHost := pinned.with("crane", "--platform", "linux/"+runtime.GOARCH)
	harness.Must(t, json.Unmarshal([]byte(forHost.run("config", image)), &built))
	_, stage, _ := strings.Cut(string(readFile(t, root(t), "deploy/images/Dockerfile")), "AS labelsync\n")
	stage, _, _ = strings.Cut(stage, "\n\n")
	_, variables, _ := strings.Cut(stage, "\nENV ")
	variables, rest, _ := strings.Cut(variables, "\n")
	if c := built.Config; !slices.Equal(slices.Sorted(slices.Values(c.Env)), slices.Sorted(strings.FieldsSeq(variables))) || rest != fmt.Sprintf("USER %s\nENTRYPOINT %q", c.User, c.Entrypoint) {
		t.Errorf("the image has %+v, and the Dockerfile:\n%s", c, stage)
	}
	files := filepath.Join(t.TempDir(), "image.tar")
	forHost.run("export", image, files)
	listing := shell.run("cd " + filepath.Dir(files) + "; tar -xf image.tar --no-same-owner; usr/local/bin/labelsync version; test -s etc/ssl/certs/ca-certificates.crt; tar --numeric-owner -tvf image.tar data")
	if !strings.HasPrefix(listing, "labelsync v1.2.3\ndrwxr-xr-x 65532/65532") {
		t.Errorf("the image's version and data folder are:\n%s", listing)
	}

	rendered := pinned.run("helm", "template", "oci://"+registry+"/charts/labelsync", "--version", "1.2.3", "--plain-http")
	if !strings.Contains(rendered, `image: "`+image+`"`) || !strings.Contains(rendered, "name: noderules.labelsync.io") {
		t.Errorf("the pushed chart lacks the image %s, or the CRDs", image)
	}

	var plugin struct {
		Spec struct {
			Platforms []struct{ URI, SHA256, Bin string }
		}
	}
	harness.Must(t, yaml.Unmarshal(readFile(t, dist, "labelsync.yaml"), &plugin))
	archive := "kubectl-labelsync_v1.2.3_" + platform + ".tar.gz"
	if got, want := fmt.Sprint(plugin.Spec.Platforms), fmt.Sprintf("[{https://example.com/v1.2.3/%s %x labelsync}]", archive, sha256.Sum256(readFile(t, dist, archive))); got != want {
		t.Errorf("krew's platforms are %s, want %s", got, want)
	}
	if got := shell.run("tar -tzf " + filepath.Join(dist, archive)); got != "LICENSE\nlabelsync" {
		t.Errorf("krew's archive has %q", got)
	}
	if sbom := string(readFile(t, dist, "labelsync_v1.2.3_"+platform+".cdx.json")); !strings.Contains(sbom, "pkg:golang/k8s.io/client-go@") {
		t.Errorf("the SBOM lacks client-go: %.500s", sbom)
	}
	if checked := shell.run("cd " + dist + "; sha256sum -c labelsync_v1.2.3_checksums.txt"); strings.Count(checked, ": OK") != 5 {
		t.Errorf("the checksums cover:\n%s", checked)
	}
}
