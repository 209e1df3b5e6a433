package binaries

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
)

// Own is a program of this checkout, by its folder.
type Own string

// ForImage returns the program as a static Linux binary. The file outlasts the
// run, so that Go need not link an unchanged program again.
func (o Own) ForImage(ctx context.Context) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	path, err := cachePath("static-"+CheckoutID(root), filepath.Base(string(o)))
	if err != nil {
		return "", err
	}
	return path, locked(path, func() error {
		progress := startProgress("a static " + filepath.Base(path))
		defer progress.stop()
		if err := goBuild(ctx, progress, root, staticEnv("linux"), "-ldflags=-s -w", "-o", path, "./"+string(o)); err != nil {
			return fmt.Errorf("building %s: %w", o, err)
		}
		return nil
	})
}

// CheckoutID tells apart what several checkouts on one machine leave behind.
func CheckoutID(root string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(root))) }

func staticEnv(system string) []string { return []string{"CGO_ENABLED=0", "GOOS=" + system} }
