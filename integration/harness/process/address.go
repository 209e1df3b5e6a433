package process

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/gofrs/flock"
)

// These ports lie below the range from which the kernel picks on its own.
const firstPort, portCount = 20000, 12000

// ReserveAddress returns a loopback host:port that no other user of the harness,
// in any process, is given until this program ends. So a server can stop and
// come back on it.
func ReserveAddress(ctx context.Context) (string, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("labelsync-ports-%d", os.Getuid()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	start := rand.IntN(portCount)
	for i := range portCount {
		port := strconv.Itoa(firstPort + (start+i)%portCount)
		lock := flock.New(filepath.Join(dir, port))
		locked, err := lock.TryLock()
		if err != nil {
			return "", fmt.Errorf("reserving port %s: %w", port, err)
		}
		if address := net.JoinHostPort("127.0.0.1", port); locked && isFree(ctx, address) {
			HoldUntilExit(lock)
			return address, nil
		}
		_ = lock.Close()
	}
	return "", fmt.Errorf("no free port from %d to %d", firstPort, firstPort+portCount-1)
}

func isFree(ctx context.Context, address string) bool {
	// A child forked right now would hold the probe open until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	probe, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	return err == nil && probe.Close() == nil
}
