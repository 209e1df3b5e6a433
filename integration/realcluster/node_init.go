//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"github.com/labelsync/labelsync/integration/harness/await"
	"github.com/labelsync/labelsync/integration/harness/binaries"
)

// containerdSocket is not the usual path, where a Node that has no /run of its own yet sees the machine's containerd.
const containerdSocket = "/run/labelsync-node/containerd.sock"

// initNode is the first process of a Node. It ends, and the Node with it, when one of its daemons does.
func (c *cluster) initNode(ctx context.Context, name string) error {
	n, err := findNode(name)
	if err := errors.Join(requireInit(stepNode), err); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return err
	}
	if err := c.enterCgroups(n); err != nil {
		return err
	}
	if err := c.mountNode(n); err != nil {
		return err
	}
	if err := errors.Join(unix.Sethostname([]byte(name)), connectNode(ctx, n)); err != nil {
		return err
	}

	running := daemons{}
	if err := running.start(ctx, "containerd", "containerd", "--config=/etc/node/containerd.toml"); err != nil {
		return err
	}
	if err := await.Until(ctx, "containerd to listen", func() error {
		_, err := os.Stat(containerdSocket)
		return err
	}); err != nil {
		return err
	}
	if err := errors.Join(
		running.start(ctx, "kubelet", c.Programs[binaries.Kubelet.String()],
			"--config=/etc/node/kubelet.yaml", "--kubeconfig=/etc/node/kubelet.kubeconfig", "--node-ip="+n.IP),
		running.start(ctx, "kube-proxy", c.Programs[binaries.KubeProxy.String()], "--config=/etc/node/kube-proxy.yaml"),
	); err != nil {
		return err
	}
	return running.wait()
}

// daemons has their names by process ID.
type daemons map[int]string

func (d daemons) start(ctx context.Context, name, path string, args ...string) error {
	log, err := os.OpenFile("/var/log/"+name+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	d[cmd.Process.Pid] = name
	return nil
}

// wait reaps the Node's orphans until a daemon ends.
func (d daemons) wait() error {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		if name, isDaemon := d[pid]; isDaemon {
			return fmt.Errorf("%s ended with status %d", name, status.ExitStatus())
		}
	}
}
