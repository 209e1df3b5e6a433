package binaries

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/labelsync/labelsync/integration/harness/process"
)

// Release is a released version of labelsync, by its full commit ID.
type Release string

// Releases are the versions from which an upgrade must work, oldest first.
var Releases = []Release{
	"e074c46536aaffe6d2ac31b2d138311e34a5628c",
}

// ErrNoHistory means that git cannot show a release's commit, as in a shallow clone.
var ErrNoHistory = errors.New("the release is not in this checkout's git history")

func (r Release) String() string { return fmt.Sprintf("%.7s", string(r)) }

// Tree returns a folder with the release's files, which callers must not change.
func (r Release) Tree(ctx context.Context) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	// This comes before the cache, so that a clone acts the same on every machine.
	if err := run(ctx, root, "git", "cat-file", "-e", string(r)+"^{commit}"); err != nil {
		return "", fmt.Errorf("%w: %w", ErrNoHistory, err)
	}
	return r.cached("tree", func(dir string) error {
		archive := dir + ".tar"
		defer os.Remove(archive)
		if err := run(ctx, root, "git", "archive", "--output", archive, string(r)); err != nil {
			return err
		}
		if err := os.Mkdir(dir, 0o750); err != nil {
			return err
		}
		return run(ctx, dir, "tar", "-xf", archive)
	})
}

// Labelsync returns the release's binary, which is built on first use. It never
// has the race detector, as a race in a release cannot be mended.
func (r Release) Labelsync(ctx context.Context) (string, error) {
	return r.build(ctx, "labelsync", nil)
}

// ForImage returns the release as a static Linux binary.
func (r Release) ForImage(ctx context.Context) (string, error) {
	return r.build(ctx, filepath.Join("static", "labelsync"), staticEnv("linux"))
}

func (r Release) build(ctx context.Context, name string, env []string) (string, error) {
	tree, err := r.Tree(ctx)
	if err != nil {
		return "", err
	}
	return r.cached(name, func(path string) error {
		progress := startProgress("labelsync " + r.String())
		defer progress.stop()
		// The compiler's settings are the checkout's, so both builds share their compiled dependencies.
		err := goBuild(ctx, progress, tree, append(env, "GOWORK=off"), "-buildvcs=false", "-ldflags", "-w", "-o", path, "./services/labelsync")
		if err != nil {
			return fmt.Errorf("building labelsync %s: %w", r, err)
		}
		return nil
	})
}

// cached returns the release's file or folder of that name, and calls create if it is missing.
func (r Release) cached(name string, create func(path string) error) (string, error) {
	path, err := cachePath("release-"+string(r), name)
	if err != nil {
		return "", err
	}
	return path, createOnce(path, create)
}

func run(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	if err := process.Bind(cmd); err != nil {
		return err
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
