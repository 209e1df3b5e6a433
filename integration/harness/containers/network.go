package containers

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/moby/moby/api/types/container"
	mobynetwork "github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/network"

	"github.com/labelsync/labelsync/integration/harness/containers/images"
	"github.com/labelsync/labelsync/integration/harness/process"
)

// FilesDir is where a container finds the Files of its Spec.
const FilesDir = "/files"

const ownerLabel = "io.labelsync.test"

// Network is one test's private network. Its containers find each other by name.
type Network struct {
	name, owner string
	docker      *testcontainers.DockerClient

	mu         sync.Mutex
	containers []*Container
}

// NewNetwork calls Require. All that the network holds is deleted after the test,
// and a failed test shows the end of each container's log.
func NewNetwork(t testing.TB) *Network {
	t.Helper()
	Require(t)
	n := &Network{owner: UniqueName()}
	Reap(t, ownerLabel+"="+n.owner)
	created, err := network.New(t.Context(), network.WithLabels(map[string]string{ownerLabel: n.owner}))
	if err != nil {
		t.Fatal(err)
	}
	n.name = created.Name
	if n.docker, err = testcontainers.NewDockerClientWithOpts(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		defer n.docker.Close()
		if t.Failed() {
			n.showLogs(context.WithoutCancel(t.Context()), t)
		}
	})
	return n
}

func (n *Network) showLogs(ctx context.Context, t testing.TB) {
	for _, c := range n.Containers() {
		lines, err := c.Lines(ctx)
		if err != nil {
			lines = []string{err.Error()}
		}
		t.Logf("end of the log of %s:\n%s", c.Name, strings.Join(lines[max(0, len(lines)-40):], "\n"))
	}
}

// Containers returns every container started so far, running or not.
func (n *Network) Containers() []*Container {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.containers)
}

// Spec describes a container. It runs as the image's user, on a read-only root
// and with no capabilities.
type Spec struct {
	// Name is its host name on the network.
	Name  string
	Image images.Target
	// Program, if set, is a static binary on the host that runs in place of the image's own.
	Program string
	Args    []string
	// Settings are NAME=VALUE; a later one overrides an earlier one.
	Settings []string
	// Files appear in FilesDir.
	Files map[string][]byte
	// Ports are published on loopback, at addresses that a restart keeps.
	Ports []int
	// DataBytes, if not 0, makes /data a memory file system of that size, which a
	// stop empties. Otherwise it is a volume that outlasts a stop.
	DataBytes int64
	// MemoryBytes, if not 0, is the memory past which the kernel kills it. It gets no swap.
	MemoryBytes int64
}

// Run starts a container, and does not wait for it to be ready.
func (n *Network) Run(ctx context.Context, spec Spec) (*Container, error) {
	image, err := Image(ctx, spec.Image)
	if err != nil {
		return nil, err
	}
	c := &Container{Name: spec.Name, network: n, addresses: map[int]string{}}
	if c.Files, err = shareFiles(spec.Files); err != nil {
		return nil, err
	}
	bindings, exposed := mobynetwork.PortMap{}, []string{}
	for _, port := range spec.Ports {
		if c.addresses[port], err = process.ReserveAddress(ctx); err != nil {
			return nil, err
		}
		host := netip.MustParseAddrPort(c.addresses[port])
		inside := fmt.Sprintf("%d/tcp", port)
		exposed = append(exposed, inside)
		bindings[mobynetwork.MustParsePort(inside)] = []mobynetwork.PortBinding{{HostIP: host.Addr(), HostPort: strconv.Itoa(int(host.Port()))}}
	}
	env := map[string]string{}
	for _, setting := range spec.Settings {
		name, value, _ := strings.Cut(setting, "=")
		env[name] = value
	}
	c.Docker, err = testcontainers.Run(ctx, image,
		testcontainers.WithLogger(log.New(io.Discard, "", 0)),
		testcontainers.WithCmd(spec.Args...), testcontainers.WithEnv(env), testcontainers.WithExposedPorts(exposed...),
		testcontainers.WithLabels(map[string]string{ownerLabel: n.owner}),
		network.WithNetworkName([]string{spec.Name}, n.name),
		testcontainers.WithConfigModifier(func(config *container.Config) {
			if spec.Program != "" {
				config.Entrypoint = []string{"/program"}
			}
			if spec.DataBytes == 0 {
				config.Volumes = map[string]struct{}{"/data": {}}
			}
		}),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			host.PortBindings, host.Binds = bindings, []string{c.Files + ":" + FilesDir + ":ro"}
			host.ReadonlyRootfs, host.CapDrop, host.SecurityOpt = true, []string{"ALL"}, []string{"no-new-privileges"}
			host.Memory, host.MemorySwap = spec.MemoryBytes, spec.MemoryBytes
			if spec.Program != "" {
				host.Binds = append(host.Binds, spec.Program+":/program:ro")
			}
			if spec.DataBytes != 0 {
				host.Tmpfs = map[string]string{"/data": fmt.Sprintf("size=%d,uid=65532,mode=0700", spec.DataBytes)}
			}
		}),
	)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", spec.Name, err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.containers = append(n.containers, c)
	return c, nil
}

// shareFiles returns a folder that the container's user can read. Its parent
// keeps the host's other users out.
func shareFiles(files map[string][]byte) (string, error) {
	dir, err := process.TempDir("container")
	if err != nil {
		return "", err
	}
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return "", err
		}
		if err := os.Chmod(path, 0o644); err != nil {
			return "", err
		}
	}
	return dir, os.Chmod(dir, 0o755)
}
