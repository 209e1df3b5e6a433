package kube

import (
	"context"
	"os"
	"path/filepath"
)

// SnapshotEtcd copies etcd's data. The function that it returns takes the whole
// control plane back to that copy, at the old revision, as a careless restore does.
func (c *ControlPlane) SnapshotEtcd(ctx context.Context) (restore func(context.Context) error, err error) {
	data, snapshot := filepath.Join(c.dir, "etcd"), filepath.Join(c.dir, "etcd-snapshot")
	restore = func(ctx context.Context) error {
		return c.whileStopped(ctx, func() error {
			if err := os.RemoveAll(data); err != nil {
				return err
			}
			return os.Rename(snapshot, data)
		})
	}
	return restore, c.whileStopped(ctx, func() error { return os.CopyFS(snapshot, os.DirFS(data)) })
}

func (c *ControlPlane) whileStopped(ctx context.Context, do func() error) error {
	c.StopAPIServer()
	if _, err := c.etcd.Terminate(ctx); err != nil {
		return err
	}
	if err := do(); err != nil {
		return err
	}
	etcdURL, err := c.startEtcd(ctx)
	if err != nil {
		return err
	}
	c.apiArgs[0] = "--etcd-servers=" + etcdURL
	return c.StartAPIServer(ctx)
}
