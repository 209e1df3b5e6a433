// Package binaries builds the programs that tests run: the servers pinned in
// integration/tools, and labelsync itself, of today and of each release.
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

// Pinned is a third-party program, built from a module in integration/tools.
type Pinned struct{ module, name, pkg string }

// Oldest is set by LABELSYNC_TEST_OLDEST=true. APIServer and Scheduler are then
// those of the oldest Kubernetes that labelsync supports.
var Oldest = os.Getenv("LABELSYNC_TEST_OLDEST") == "true"

// The pinned programs.
var (
	Etcd              = Pinned{"controlplane", "etcd", "go.etcd.io/etcd/server/v3"}
	NATS              = Pinned{"controlplane", "nats-server", "github.com/nats-io/nats-server/v2"}
	CoreDNS           = Pinned{"coredns", "coredns", "."}
	APIServer         = kubernetes(serverModule(), "kube-apiserver")
	Scheduler         = kubernetes(serverModule(), "kube-scheduler")
	ControllerManager = kubernetes("controlplane", "kube-controller-manager")
	Kubelet           = kubernetes("controlplane", "kubelet")
	KubeProxy         = kubernetes("controlplane", "kube-proxy")
	Kubectl           = kubernetes("controlplane", "kubectl")
)

func kubernetes(module, name string) Pinned {
	return Pinned{module, name, "k8s.io/kubernetes/cmd/" + name}
}

func serverModule() string {
	if Oldest {
		return "oldest"
	}
	return "controlplane"
}

func (p Pinned) String() string { return p.name }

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
	module := filepath.Join(root, "integration", "tools", p.module)
	pins, err := readPins(module)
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
		if err := goBuild(ctx, progress, module, staticEnv(system), "-ldflags", linkerFlags(pins), "-o", partial, p.pkg); err != nil {
			return fmt.Errorf("building %s: %w", p.name, err)
		}
		return nil
	})
}

// readPins returns all that decides what a module builds: its go.mod, and its own source.
func readPins(module string) ([]byte, error) {
	sources, err := filepath.Glob(filepath.Join(module, "*.go"))
	if err != nil {
		return nil, err
	}
	var pins []byte
	for _, path := range append([]string{filepath.Join(module, "go.mod")}, sources...) {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		pins = append(pins, content...)
	}
	return pins, nil
}

var kubernetesPin = regexp.MustCompile(`(?m)^\s*(?:require )?k8s\.io/kubernetes (v(\d+)\.(\d+)\S+)`)

// linkerFlags stamps the version of Kubernetes, in a module that has it. It would otherwise read v0.0.0.
func linkerFlags(pins []byte) string {
	version := kubernetesPin.FindSubmatch(pins)
	if version == nil {
		return "-s -w"
	}
	const stamp = " -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s"
	return "-s -w" +
		fmt.Sprintf(stamp, "k8s.io/component-base/version", version[1], version[2], version[3]) +
		fmt.Sprintf(stamp, "k8s.io/client-go/pkg/version", version[1], version[2], version[3])
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
