package install

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"strings"
	"syscall"
)

// StartUI runs `labelsync ui` as the cluster's administrator, and returns the URL that it prints.
func (i *Installation) StartUI(ctx context.Context) (url string, stop func(), err error) {
	cmd, err := i.Command(ctx, Invocation{Args: []string{"ui"}})
	if err != nil {
		return "", nil, err
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", nil, err
	}
	stop = func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
		_ = cmd.Wait()
	}
	if url, err = bufio.NewReader(stdout).ReadString('\n'); err != nil {
		stop()
		return "", nil, fmt.Errorf("labelsync ui printed no URL: %w\n%s", err, &stderr)
	}
	return strings.TrimSpace(url), stop, nil
}
