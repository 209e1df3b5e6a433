package bus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/services/internal/ops/health"
)

const (
	superviseEvery = time.Second
	// probeFile is written and removed, which also finds a quota or a read-only disk.
	probeFile  = "write-probe"
	probeBytes = 4 << 10
	// restartBytes must be free before the server is started again.
	restartBytes = 1 << 20
)

// Supervise tells health whether the server can write to its disk. After one failed write
// a stream takes no other until the server restarts, so Supervise restarts it once there is
// room. It returns when ctx ends, or with an error if that did not help. Close only after that.
func (e *Embedded) Supervise(ctx context.Context, health *health.Check) (failure error) {
	_ = wait.PollUntilContextCancel(ctx, superviseEvery, true, func(context.Context) (done bool, _ error) {
		var unwritable error
		if failed := e.storeErr(); failed == nil {
			unwritable = e.probe(probeBytes)
		} else if unwritable = e.probe(restartBytes); unwritable == nil {
			health.Set(fmt.Errorf("restarting the embedded NATS: %w", failed))
			e.stop()
			err := e.start()
			// The disk may have filled again meanwhile.
			if unwritable = e.probe(restartBytes); err != nil && unwritable == nil {
				failure = fmt.Errorf("restarting after a failed write: %w", err)
				return true, nil
			}
		}
		if unwritable != nil {
			unwritable = fmt.Errorf("%w; no claim can be stored until the disk has room and takes writes", unwritable)
		}
		health.Set(unwritable)
		return false, nil
	})
	return failure
}

// storeErr returns the failure that only a restart ends.
func (e *Embedded) storeErr() error {
	if e.server == nil || !e.server.JetStreamEnabled() {
		return errors.New("JetStream has stopped")
	}
	// Healthz also complains of a stream that is being created, or that a restart could not open either.
	for _, problem := range e.server.Healthz(&server.HealthzOptions{Details: true}).Errors {
		if strings.Contains(problem.Error, "write error") {
			return errors.New(problem.Error)
		}
	}
	return nil
}

func (e *Embedded) probe(size int) error {
	path := filepath.Join(e.Dir, probeFile)
	defer os.Remove(path)
	return os.WriteFile(path, make([]byte, size), 0o600)
}
