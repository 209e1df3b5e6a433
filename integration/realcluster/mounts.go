//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// mount is one change to this process's mount namespace.
type mount struct {
	what  string
	apply func() error
}

// mountAll stops at the first failure, as each change is safe only after those before it.
func mountAll(mounts ...mount) error {
	for _, m := range mounts {
		if err := m.apply(); err != nil {
			return fmt.Errorf("mounting %s: %w", m.what, err)
		}
	}
	return nil
}

// private keeps later changes from reaching the namespace that this one was copied from.
func private(target string) mount {
	return mount{target + " as private", func() error { return unix.Mount("", target, "", unix.MS_REC|unix.MS_PRIVATE, "") }}
}

func fresh(filesystem, target string) mount {
	return mount{filesystem + " on " + target, func() error { return unix.Mount(filesystem, target, filesystem, 0, "") }}
}

// readOnly changes the mounts at and below target, and not their filesystems.
func readOnly(target string) mount {
	return mount{target + " read-only", func() error {
		return unix.MountSetattr(unix.AT_FDCWD, target, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	}}
}

// bind shows source at target, writable.
func bind(source, target string) mount {
	return mount{source + " on " + target, func() error {
		if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil {
			return err
		}
		return unix.MountSetattr(unix.AT_FDCWD, target, 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
	}}
}

// kubeletSysctls are global, and the kubelet sets each that has another value. It is shown plain files instead.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// mountNode leaves a Node nothing to write to but its own folders, cgroups, processes and network.
func (c *cluster) mountNode(n node) error {
	mounts := []mount{
		private("/"), readOnly("/"),
		bind(c.path(n.Name, "lib"), "/var/lib"), bind(c.path(n.Name, "log"), "/var/log"), fresh("tmpfs", "/run"),
		{"the Node's files over /etc", func() error {
			return unix.Mount("overlay", "/etc", "overlay", unix.MS_RDONLY, "lowerdir="+c.path(n.Name, "etc")+":/etc")
		}},
		fresh("proc", "/proc"), bind("/proc/sys", "/proc/sys"), readOnly("/proc/sys"), bind("/proc/sys/net", "/proc/sys/net"),
	}
	for name, value := range kubeletSysctls {
		file := filepath.Join("/run", filepath.Base(name))
		mounts = append(mounts, mount{file, func() error { return os.WriteFile(file, []byte(value), 0o600) }}, bind(file, "/proc/sys/"+name))
	}

	// The machine's cgroups must leave the table of mounts, where runc would find them.
	const staging = "/run/cgroup"
	mounts = append(mounts, folder(staging))
	if c.Cgroups[0].Name != "" {
		mounts = append(mounts, fresh("tmpfs", staging))
	}
	for _, h := range c.Cgroups {
		target := filepath.Join(staging, h.Name)
		mounts = append(mounts, folder(target), bind(c.cgroup(h, n), target))
	}
	return mountAll(append(mounts,
		mount{"nothing on /sys", func() error { return unix.Unmount("/sys", unix.MNT_DETACH) }},
		fresh("sysfs", "/sys"), readOnly("/sys"),
		mount{cgroupRoot, func() error { return unix.Mount(staging, cgroupRoot, "", unix.MS_MOVE, "") }},
	)...)
}

func folder(path string) mount {
	return mount{path, func() error { return os.MkdirAll(path, 0o750) }}
}
