//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/labelsync/labelsync/integration/harness/binaries"
)

const cniDir = "/usr/lib/cni"

// launch is the only step that runs in the machine's own namespaces.
func launch(ctx context.Context, program []string) error {
	if err := checkMachine(); err != nil {
		return err
	}
	c := &cluster{Programs: map[string]string{}}
	var err error
	if c.Self, err = os.Executable(); err != nil {
		return err
	}
	if c.Cgroups, err = findHierarchies(); err != nil {
		return err
	}
	// Nothing can be downloaded inside the cluster.
	for _, pinned := range []binaries.Pinned{
		binaries.Etcd, binaries.APIServer, binaries.Scheduler, binaries.ControllerManager, binaries.Kubelet, binaries.KubeProxy,
	} {
		if c.Programs[pinned.String()], err = pinned.Path(ctx); err != nil {
			return err
		}
	}
	if err := buildSystemImages(ctx); err != nil {
		return err
	}

	if c.Dir, err = os.MkdirTemp("", "labelsync-cluster-"); err != nil {
		return err
	}
	reap, err := c.startReaper(ctx)
	if err != nil {
		return errors.Join(err, os.Remove(c.Dir))
	}
	defer reap()
	description, err := json.Marshal(c)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, c.Self, append([]string{stepControlPlane, string(description)}, program...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID, Pdeathsig: syscall.SIGKILL,
	}
	return cmd.Run()
}

func checkMachine() error {
	if os.Geteuid() != 0 {
		return errors.New("the cluster needs root, to make namespaces and cgroups")
	}
	var missing []string
	for _, program := range []string{"containerd", "ctr", "runc", "ip", "iptables", "nsenter", "busybox", cniDir + "/bridge"} {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the cluster needs %v: on Debian or Ubuntu, .ci/install-node-packages installs them", missing)
	}
	return nil
}

// reaper removes the folder and the cgroups, which are all that would outlast the cluster's
// processes. Its input is a pipe from us, so read returns also when we are killed.
// A process that runc has frozen does not die until it is thawed.
const reaper = `trap '' HUP INT TERM; read -r _
for dir; do
	tries=300
	while [ -d "$dir" ] && ! find "$dir" -depth -type d -delete 2>/dev/null; do
		find "$dir" -name freezer.state | while read -r state; do echo THAWED >"$state"; done
		[ $((tries -= 1)) -gt 0 ] || { echo "realcluster: $dir is left behind" >&2; break; }
		sleep 0.1
	done
done`

func (c *cluster) startReaper(ctx context.Context) (reap func(), err error) {
	args := []string{"-c", reaper, "labelsync-reaper"}
	for _, n := range nodes {
		for _, h := range c.Cgroups {
			args = append(args, c.cgroup(h, n))
		}
	}
	cmd := exec.CommandContext(ctx, "sh", append(args, c.Dir)...)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setsid: true}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() {
		_ = lifeline.Close()
		_ = cmd.Wait() // It reports what it leaves.
	}, cmd.Start()
}
