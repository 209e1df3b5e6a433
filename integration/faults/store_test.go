package faults_test

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/labelsync/labelsync/integration/harness/containers"
)

var storeDir = regexp.MustCompile(`store_dir: (\S+)`)

func natsConfig(server *containers.Container) string { return filepath.Join(server.Files, "nats.conf") }

// moveStore kills the server and points it at a new folder in /data: its image has no shell to delete with.
func moveStore(ctx context.Context, server *containers.Container, name string) error {
	if err := server.Kill(ctx); err != nil {
		return err
	}
	config, err := os.ReadFile(natsConfig(server))
	if err != nil {
		return err
	}
	return os.WriteFile(natsConfig(server), storeDir.ReplaceAll(config, []byte("store_dir: /data/"+name)), 0)
}

func wipe(server *containers.Container, ctx context.Context) error { //nolint:revive // shaped like a method of Container
	return moveStore(ctx, server, rand.Text())
}

// backUp copies all stores at one moment, as snapshots of their volumes would.
func (r *rig) backUp(ctx context.Context) error {
	r.backups = map[*containers.Container][]byte{}
	export := func(server *containers.Container, ctx context.Context) error {
		config, err := os.ReadFile(natsConfig(server))
		if err != nil {
			return err
		}
		archive, err := server.Export(ctx, string(storeDir.FindSubmatch(config)[1])+"/jetstream")
		r.mu.Lock()
		defer r.mu.Unlock()
		r.backups[server] = archive
		return err
	}
	if err := r.onEach(0, 3, (*containers.Container).Freeze)(ctx); err != nil {
		return err
	}
	return errors.Join(r.onEach(0, 3, export)(ctx), r.onEach(0, 3, (*containers.Container).Thaw)(ctx))
}

func (r *rig) restore(server *containers.Container, ctx context.Context) error { //nolint:revive // shaped like a method of Container
	name := rand.Text()
	if err := moveStore(ctx, server, name); err != nil {
		return err
	}
	archive, err := archiveUnder(name, r.backups[server])
	if err != nil {
		return err
	}
	return server.Import(ctx, "/data", archive)
}

// archiveUnder moves all that is in a tar archive into a folder.
func archiveUnder(dir string, archive []byte) (io.Reader, error) {
	var moved bytes.Buffer
	from, to := tar.NewReader(bytes.NewReader(archive)), tar.NewWriter(&moved)
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return &moved, to.Close()
		} else if err != nil {
			return nil, err
		}
		header.Name, header.Format = dir+"/"+header.Name, tar.FormatPAX
		if err := to.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := io.Copy(to, from); err != nil {
			return nil, err
		}
	}
}
