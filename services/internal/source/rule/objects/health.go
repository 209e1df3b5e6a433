package objects

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/kube/dynamiccache"
)

// startGrace is how long a cluster's first plans wait for objects. After it, only the rules that read them do.
const startGrace = 2 * time.Second

// health implements informers.Informer.
type health struct {
	started time.Time
	changed func()

	mu  sync.Mutex
	err error
}

// newHealth calls changed whenever Err changes. A first read holds gates, so one that does not end becomes a failure.
func newHealth(ctx context.Context, scope dynamiccache.Scope, changed func()) *health {
	h := &health{started: time.Now(), changed: changed, err: kube.NotSyncedError{What: scope.String()}}
	overdue := time.AfterFunc(dynamiccache.FirstReadTimeout, func() {
		h.replace(kube.IsNotSynced, fmt.Errorf("%s have not been read and evaluated after %s", scope, dynamiccache.FirstReadTimeout))
	})
	context.AfterFunc(ctx, func() { overdue.Stop() })
	return h
}

func (h *health) HasSynced() bool {
	return !kube.IsNotSynced(h.Err()) || time.Since(h.started) > startGrace
}

func (h *health) Err() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.err
}

// set reports whether it has called changed.
func (h *health) set(err error) bool {
	return h.replace(func(last error) bool { return fmt.Sprint(last) != fmt.Sprint(err) }, err)
}

func (h *health) replace(outdated func(error) bool, err error) (replaced bool) {
	h.mu.Lock()
	if replaced = outdated(h.err); replaced {
		h.err = err
	}
	h.mu.Unlock()
	if replaced {
		h.changed()
	}
	return replaced
}
