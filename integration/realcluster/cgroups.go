//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/labelsync/labelsync/integration/harness/await"
)

const cgroupRoot = "/sys/fs/cgroup"

// hierarchy is one tree of cgroups.
type hierarchy struct {
	// Name is its folder in cgroupRoot. It is empty on a machine with cgroup v2 alone.
	Name string
	// Parent is the folder in which the Nodes' cgroups are made.
	Parent string
}

func findHierarchies() ([]hierarchy, error) {
	var root unix.Statfs_t
	if err := unix.Statfs(cgroupRoot, &root); err != nil {
		return nil, fmt.Errorf("reading %s: %w", cgroupRoot, err)
	}
	if root.Type == unix.CGROUP2_SUPER_MAGIC {
		// In v2 only the root can both hold processes and give controllers to its children.
		return []hierarchy{{Parent: cgroupRoot}}, nil
	}
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var found []hierarchy
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		name := strings.TrimPrefix(fields[1], "name=")
		if name == "" {
			name = "unified"
		}
		// The kernel also lists hierarchies that are not mounted.
		if _, err := os.Stat(filepath.Join(cgroupRoot, name)); err == nil {
			found = append(found, hierarchy{Name: name, Parent: filepath.Join(cgroupRoot, name, fields[2])})
		}
	}
	return found, nil
}

func (c *cluster) cgroup(h hierarchy, n node) string {
	return filepath.Join(h.Parent, filepath.Base(c.Dir)+"-"+n.Name)
}

// enterCgroups moves this process to the Node's cgroups, and makes them the root of what this thread and its children see.
func (c *cluster) enterCgroups(n node) error {
	for _, h := range c.Cgroups {
		dir := c.cgroup(h, n)
		if err := os.Mkdir(dir, 0o750); err != nil {
			return err
		}
		if h.Name == "cpuset" {
			// A new cpuset has no CPU and no memory, and takes no process.
			for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
				if err := copySetting(filepath.Join(h.Parent, name), filepath.Join(dir, name)); err != nil {
					return err
				}
			}
		}
		if err := joinCgroup(dir); err != nil {
			return err
		}
	}
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return fmt.Errorf("making a cgroup namespace: %w", err)
	}
	if h := c.Cgroups[0]; h.Name == "" {
		// The kubelet can enable controllers only in a root with no process.
		leaf := filepath.Join(c.cgroup(h, n), "init")
		return errors.Join(os.Mkdir(leaf, 0o750), joinCgroup(leaf))
	}
	return nil
}

func joinCgroup(dir string) error {
	return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte("0"), 0)
}

func copySetting(from, to string) error {
	value, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, value, 0)
}

// removeCgroups returns once the Node's cgroups are gone, and so all its processes.
func (c *cluster) removeCgroups(ctx context.Context, n node) error {
	return await.Until(ctx, "the cgroups of "+n.Name+" to go", func() error {
		var dirs []string
		for _, h := range c.Cgroups {
			err := filepath.WalkDir(c.cgroup(h, n), func(path string, entry fs.DirEntry, err error) error {
				switch {
				case err != nil:
					return err
				case entry.IsDir():
					dirs = append(dirs, path)
				case entry.Name() == "freezer.state":
					return os.WriteFile(path, []byte("THAWED"), 0)
				}
				return nil
			})
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		for _, dir := range slices.Backward(dirs) {
			if err := os.Remove(dir); err != nil {
				return err
			}
		}
		return nil
	})
}
