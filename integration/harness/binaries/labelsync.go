package binaries

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/labelsync/labelsync/integration/harness/process"
)

// Root returns the top folder of the checkout that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for !exists(filepath.Join(dir, "integration", "tools", "controlplane", "go.mod")) {
		if dir == filepath.Dir(dir) {
			return "", errors.New("run this inside a checkout of labelsync")
		}
		dir = filepath.Dir(dir)
	}
	return dir, nil
}

// CoverDir is the folder in which labelsync's processes leave their coverage, or empty if none is wanted.
func CoverDir() string { return os.Getenv("LABELSYNC_TEST_COVER_DIR") }

// Labelsync returns the product's binary, built from the checkout once per run,
// with the race detector if this program has it, and with counters if there is a CoverDir.
func Labelsync() (string, error) { return buildLabelsync() }

var buildLabelsync = sync.OnceValues(func() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	dir, err := process.TempDir("bin")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "labelsync")
	args := []string{"-ldflags", "-w", "-o", path}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if CoverDir() != "" {
		args = append(args, "-cover", "-covermode=atomic")
	}
	progress := startProgress("labelsync")
	defer progress.stop()
	// The result is shared, so no one caller's context may cancel it.
	if err := goBuild(context.Background(), progress, root, nil, append(args, "./services/labelsync")...); err != nil {
		return "", fmt.Errorf("building labelsync: %w", err)
	}
	return path, nil
})
