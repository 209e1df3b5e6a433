package containers

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/moby/moby/api/pkg/stdcopy"
	mobynetwork "github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/labelsync/labelsync/integration/harness/await"
	"github.com/labelsync/labelsync/integration/harness/process"
)

// Container is one program on a Network.
type Container struct {
	Name string
	// Files is the host's side of FilesDir.
	Files  string
	Docker *testcontainers.DockerContainer

	network   *Network
	addresses map[int]string
}

// Address returns the loopback host:port of one of the Spec's Ports.
func (c *Container) Address(port int) string { return c.addresses[port] }

// Until polls check, and gives up at once if the container stops.
func (c *Container) Until(ctx context.Context, what string, check func() error) error {
	return await.Until(ctx, what, func() error {
		err := check()
		if err == nil {
			return nil
		}
		if state, stateErr := c.Docker.State(ctx); stateErr == nil && !state.Running {
			return await.Hopeless(fmt.Errorf("%s exited with %d", c.Name, state.ExitCode))
		}
		return err
	})
}

// AwaitPage returns once a plain HTTP page on one of the Spec's Ports answers 200.
func (c *Container) AwaitPage(ctx context.Context, port int, path string) error {
	return c.Until(ctx, path+" of "+c.Name, func() error {
		_, err := process.Get(ctx, c.Address(port), path)
		return err
	})
}

// Lines returns the log of all the container's runs.
func (c *Container) Lines(ctx context.Context) ([]string, error) {
	logs, err := c.Docker.Logs(ctx)
	if err != nil {
		return nil, err
	}
	defer logs.Close()
	text, err := io.ReadAll(logs)
	return strings.Split(strings.TrimSpace(string(text)), "\n"), err
}

// Exec runs a program of the image in the running container, and returns its
// standard output. Any exit code but 0 is an error too.
func (c *Container) Exec(ctx context.Context, command ...string) ([]byte, error) {
	code, streams, err := c.Docker.Exec(ctx, command)
	if err != nil {
		return nil, err
	}
	var stdout, stderr bytes.Buffer
	if _, err = stdcopy.StdCopy(&stdout, &stderr, streams); err == nil && code != 0 {
		err = fmt.Errorf("%v exited with %d: %s", command, code, &stderr)
	}
	return stdout.Bytes(), err
}

// Export returns a tar archive of a folder, whose own name begins each path in it.
func (c *Container) Export(ctx context.Context, dir string) ([]byte, error) {
	result, err := c.network.docker.CopyFromContainer(ctx, c.Docker.ID, client.CopyFromContainerOptions{SourcePath: dir})
	if err != nil {
		return nil, err
	}
	defer result.Content.Close()
	return io.ReadAll(result.Content)
}

// Import unpacks a tar archive in a folder of a volume, also while the container is stopped.
func (c *Container) Import(ctx context.Context, dir string, archive io.Reader) error {
	_, err := c.network.docker.CopyToContainer(ctx, c.Docker.ID, client.CopyToContainerOptions{DestinationPath: dir, Content: archive})
	return err
}

// Kill is kill -9.
func (c *Container) Kill(ctx context.Context) error {
	_, err := c.stop(ctx, 0)
	return err
}

// Terminate sends SIGTERM, and returns the exit code.
func (c *Container) Terminate(ctx context.Context) (int, error) {
	return c.stop(ctx, int(await.Patience.Seconds()))
}

func (c *Container) stop(ctx context.Context, graceSeconds int) (exitCode int, err error) {
	if graceSeconds == 0 {
		// A stop sends SIGTERM first. If this fails, the container has stopped already.
		_, _ = c.network.docker.ContainerKill(ctx, c.Docker.ID, client.ContainerKillOptions{})
	}
	if _, err := c.network.docker.ContainerStop(ctx, c.Docker.ID, client.ContainerStopOptions{Timeout: &graceSeconds}); err != nil {
		return 0, err
	}
	state, err := c.Docker.State(ctx)
	if err != nil {
		return 0, err
	}
	return state.ExitCode, nil
}

// Start brings a stopped container back with its addresses, and does not wait for it.
func (c *Container) Start(ctx context.Context) error {
	_, err := c.network.docker.ContainerStart(ctx, c.Docker.ID, client.ContainerStartOptions{})
	return err
}

// Freeze suspends the container until Thaw. Its connections stay open.
func (c *Container) Freeze(ctx context.Context) error {
	_, err := c.network.docker.ContainerPause(ctx, c.Docker.ID, client.ContainerPauseOptions{})
	return err
}

// Thaw ends a Freeze.
func (c *Container) Thaw(ctx context.Context) error {
	_, err := c.network.docker.ContainerUnpause(ctx, c.Docker.ID, client.ContainerUnpauseOptions{})
	return err
}

// Cut takes the running container off the network until Rejoin. The test cannot reach it either.
func (c *Container) Cut(ctx context.Context) error {
	_, err := c.network.docker.NetworkDisconnect(ctx, c.network.name, client.NetworkDisconnectOptions{Container: c.Docker.ID})
	return err
}

// Rejoin ends a Cut. The container keeps its name, and may get another IP address.
func (c *Container) Rejoin(ctx context.Context) error {
	_, err := c.network.docker.NetworkConnect(ctx, c.network.name, client.NetworkConnectOptions{
		Container: c.Docker.ID, EndpointConfig: &mobynetwork.EndpointSettings{Aliases: []string{c.Name}},
	})
	return err
}
