package broker

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/labelsync/labelsync/integration/harness/process"
)

// Snapshot copies the stores as a volume snapshot would, with the servers frozen.
// restore kills the servers, and puts the copies in place of their stores.
func (b *Broker) Snapshot() (restore func() error, err error) {
	dir, err := process.TempDir("snapshot")
	if err != nil {
		return nil, err
	}
	for _, s := range b.Servers {
		s.Process.Freeze()
		defer s.Process.Thaw()
	}
	for _, s := range b.Servers {
		err = errors.Join(err, os.CopyFS(filepath.Join(dir, s.Name), os.DirFS(s.store())))
	}
	return func() error {
		err := b.Wipe()
		for _, s := range b.Servers {
			err = errors.Join(err, os.CopyFS(s.store(), os.DirFS(filepath.Join(dir, s.Name))))
		}
		return err
	}, err
}
