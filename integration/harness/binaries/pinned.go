// Package binaries builds the programs that tests run: the servers pinned in
// integration/tools/controlplane, and labelsync itself, of today and of each release.
package binaries

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
)

// Pinned is a third-party program, built from the pinned module.
type Pinned struct{ name, pkg string }

// The pinned programs.
var (
	Etcd      = Pinned{"etcd", "go.etcd.io/etcd/server/v3"}
	APIServer = Pinned{"kube-apiserver", "k8s.io/kubernetes/cmd/kube-apiserver"}
	Scheduler = Pinned{"kube-scheduler", "k8s.io/kubernetes/cmd/kube-scheduler"}
	Kubectl   = Pinned{"kubectl", "k8s.io/kubernetes/cmd/kubectl"}
	NATS      = Pinned{"nats-server", "github.com/nats-io/nats-server/v2"}
)

// Path returns the program's file: the one in KUBEBUILDER_ASSETS if that folder
// has it, else the cached one, which is built on first use.
func (p Pinned) Path(ctx context.Context) (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if !exists(assets) {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS names %s, which does not exist", assets)
		}
		if path := filepath.Join(assets, p.name); exists(path) {
			return filepath.Abs(path)
		}
	}
	return p.cached(ctx, runtime.GOOS)
}

// ForImage returns the pinned program built for Linux, whatever the host runs.
func (p Pinned) ForImage(ctx context.Context) (string, error) { return p.cached(ctx, "linux") }

func (p Pinned) cached(ctx context.Context, system string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	module := filepath.Join(root, "integration", "tools", "controlplane")
	pins, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(pins)
	path, err := cachePath(fmt.Sprintf("servers-%s-%s-%x", system, runtime.GOARCH, digest[:6]), p.name)
	if err != nil || exists(path) {
		return path, err
	}
	// Whoever waits for another's build shows progress too.
	progress := startProgress(p.name + " (once, into " + filepath.Dir(path) + ")")
	defer progress.stop()
	return path, createOnce(path, func(partial string) error {
		flags, err := linkerFlags(pins)
		if err != nil {
			return err
		}
		if err := goBuild(ctx, progress, module, staticEnv(system), "-ldflags", flags, "-o", partial, p.pkg); err != nil {
			return fmt.Errorf("building %s: %w", p.name, err)
		}
		return nil
	})
}

var kubernetesPin = regexp.MustCompile(`(?m)^\s*(?:require )?k8s\.io/kubernetes (v(\d+)\.(\d+)\S+)`)

// linkerFlags stamps the Kubernetes version, which would otherwise read v0.0.0.
func linkerFlags(pins []byte) (string, error) {
	version := kubernetesPin.FindSubmatch(pins)
	if version == nil {
		return "", fmt.Errorf("the control plane's go.mod has no line like %s", kubernetesPin)
	}
	const stamp = " -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s"
	return "-s -w" +
		fmt.Sprintf(stamp, "k8s.io/component-base/version", version[1], version[2], version[3]) +
		fmt.Sprintf(stamp, "k8s.io/client-go/pkg/version", version[1], version[2], version[3]), nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
