package deploy_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
)

const modulePath = "github.com/labelsync/labelsync"

func TestBinaryFromAReleaseArchive(t *testing.T) {
	tar, dist := needTool(t, "tar"), t.TempDir()
	release := tool{t: t, command: []string{filepath.Join(root(t), "deploy", "release")}, settings: []string{"DIST=" + dist}}
	release.refuses("expected one such as v1.2.3", "v1/../2")
	release.run("v1.2.3", runtime.GOOS+"/"+runtime.GOARCH)

	name := fmt.Sprintf("labelsync_v1.2.3_%s_%s", runtime.GOOS, runtime.GOARCH)
	want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(readFile(t, dist, name+".tar.gz")), name)
	if got := string(readFile(t, dist, "labelsync_v1.2.3_checksums.txt")); got != want {
		t.Errorf("the checksums are %q, want %q", got, want)
	}
	tar.run("-C", dist, "-xzf", filepath.Join(dist, name+".tar.gz"))
	if got := (tool{t: t}).run(filepath.Join(dist, name, "kubectl-labelsync"), "version"); got != "labelsync v1.2.3" {
		t.Errorf("the version is %q, want labelsync v1.2.3", got)
	}
	checkMainJob(t, filepath.Join(dist, name, "labelsync"))
	t.Run("published", func(t *testing.T) { checkPublishing(t, dist) })
}

func TestBinaryFromGoInstall(t *testing.T) {
	repository, bin := t.TempDir(), t.TempDir()
	git := needTool(t, "git").with("--git-dir", repository, "--work-tree", root(t), "-c", "user.name=test", "-c", "user.email=test@example.com")
	git.settings = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull}
	git.run("init", "--quiet")
	git.run("add", "--all")
	git.run("commit", "--quiet", "--message", "The checkout as it is now")
	commit := git.run("rev-parse", "HEAD")

	golang := tool{t: t, command: []string{"go"}, settings: []string{
		"GOBIN=" + bin, "GOPRIVATE=" + modulePath, "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + modulePath,
	}}
	// A module cache of its own would have Go compile every dependency again.
	t.Cleanup(func() { forgetCommit(t, golang.run("env", "GOMODCACHE"), commit) })
	golang.run("install", "-ldflags=-s -w", modulePath+"/services/labelsync@"+commit)

	binary := filepath.Join(bin, "labelsync")
	if got := (tool{t: t}).run(binary, "version"); !strings.HasSuffix(got, commit[:12]) {
		t.Errorf("the version is %q, want one of the commit %s", got, commit)
	}
	checkMainJob(t, binary)
}

// forgetCommit takes this test's version of the module out of the module cache.
func forgetCommit(t *testing.T, cache, commit string) {
	version := "v0.0.0-*-" + commit[:12]
	for _, pattern := range []string{modulePath + "@" + version, "cache/download/" + modulePath + "/@v/" + version + ".*"} {
		matches, err := filepath.Glob(filepath.Join(cache, pattern))
		harness.Must(t, err)
		for _, match := range matches {
			harness.Must(t, filepath.WalkDir(match, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o700) }))
			harness.Must(t, os.RemoveAll(match))
		}
	}
}

// checkMainJob has the binary alone, with its embedded NATS, sync a Machine and take a claim.
func checkMainJob(t *testing.T, binary string) {
	t.Helper()
	const pool = "node.cluster.x-k8s.io/pool"
	env := harness.NewEnv(harness.NewCluster(t), nil)
	env.Install.Binary = binary
	env.Create(fixture.Cluster(fixture.ClusterName), fixture.Machine("n", fixture.Labels{pool: "a"}), fixture.GatedNode("n"))
	all := env.Start(install.All, "LABELSYNC_SENDERS_FILE="+writeFile(t, "senders.yaml", testSenders))
	sender{t: t, url: all.URL("gateway"), token: testToken}.claim("n")
	env.WaitNode("n", is.Labelled(pool, "a"), is.Ungated(), is.Tainted(claimed))
}
