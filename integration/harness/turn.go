package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/labelsync/labelsync/integration/harness/process"
)

// turnVariable tells a test binary that the one that started it has the turn.
const turnVariable = "LABELSYNC_TEST_HAS_TURN"

// takeTurn returns once no other package of this go test command is using the
// harness. One package fills a small machine, and two can keep an API server from
// starting in time. The turn ends with the process.
func takeTurn() error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	// go test keeps each package's binary in a subfolder of one work folder.
	work := filepath.Dir(filepath.Dir(binary))
	if !strings.HasPrefix(filepath.Base(work), "go-build") || os.Getenv(turnVariable) != "" {
		return nil
	}
	lock := flock.New(filepath.Join(work, "turn.lock"))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("locking %s: %w", lock, err)
	}
	process.HoldUntilExit(lock)
	return os.Setenv(turnVariable, "true")
}
