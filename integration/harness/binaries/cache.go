package binaries

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// cachePath names a file in the cache that all checkouts share, and makes its folder.
func cachePath(folder, name string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "labelsync", folder, name)
	return path, os.MkdirAll(filepath.Dir(path), 0o750)
}

// locked runs write while no other process writes to path.
func locked(path string, write func() error) error {
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("locking %s: %w", lock, err)
	}
	defer lock.Close()
	return write()
}

// createOnce makes a missing file or folder under another name first, so that one that exists is whole.
func createOnce(path string, create func(partial string) error) error {
	return locked(path, func() error {
		if exists(path) {
			return nil
		}
		partial := path + ".partial"
		if err := os.RemoveAll(partial); err != nil {
			return err
		}
		if err := create(partial); err != nil {
			return err
		}
		return os.Rename(partial, path)
	})
}
