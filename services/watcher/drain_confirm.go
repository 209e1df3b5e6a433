package watcher

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

const (
	// evictionLifetime counts from the oldest read that an eviction rests on. None may
	// begin over 5 s after its drain was stopped, and the rest of that is for the clocks.
	evictionLifetime = 4 * time.Second
	// One read serves all the evictions of this long.
	confirmEvery   = time.Second
	confirmTimeout = 2 * time.Second
)

// confirmer reads, past every cache, all that can stop a drain: the Node, the pauses and the source.
// A watch can lag without a sign, and a watcher that was suspended wakes with old caches.
type confirmer struct {
	cluster string
	// upToDate is false while a change to a rule or a pause may not have reached the Node.
	upToDate func(node string) bool
	nodes    recentReads[string, *corev1.Node]
	controls recentReads[struct{}, state.Controls]
	sources  recentReads[source.PlannedDrain, time.Time]
}

func (c *confirmer) confirm(ctx context.Context, planned *corev1.Node, drain plan.RunningDrain) (deadline time.Time, err error) {
	id := drain.Source
	until, sourceAt, err := c.sources.get(ctx, source.PlannedDrain{SourceID: id, Cause: drain.Cause, Memo: drain.Memo})
	if err != nil {
		return deadline, fmt.Errorf("reading %s: %w", id, err)
	}
	controls, controlsAt, err := c.controls.get(ctx, struct{}{})
	if err != nil {
		return deadline, fmt.Errorf("reading the pauses: %w", err)
	}
	node, nodeAt, err := c.nodes.get(ctx, planned.Name)
	if apierrors.IsNotFound(err) {
		return deadline, source.ErrChanged
	}
	if err != nil {
		return deadline, fmt.Errorf("reading the Node: %w", kube.WithoutURL(err))
	}
	// The labels hold the record's seal, and so any override, and the Node's own pause.
	_, paused := controls.PauseOf(c.cluster, id)
	if paused || node.UID != planned.UID || !node.Spec.Unschedulable || !maps.Equal(node.Labels, planned.Labels) || !c.upToDate(planned.Name) {
		return deadline, source.ErrChanged
	}
	return plan.Earliest(plan.Earliest(sourceAt, controlsAt, nodeAt).Add(evictionLifetime), until), nil
}

// recentReads shares each read, and its error, for confirmEvery.
type recentReads[K comparable, V any] struct {
	read func(context.Context, K) (V, error)

	mu     sync.Mutex
	recent map[K]recentRead[V]
}

type recentRead[V any] struct {
	began  time.Time
	result func() (V, error)
}

// get also returns when the read began.
func (r *recentReads[K, V]) get(ctx context.Context, key K) (V, time.Time, error) {
	r.mu.Lock()
	maps.DeleteFunc(r.recent, func(_ K, read recentRead[V]) bool { return time.Since(read.began) >= confirmEvery })
	read, shared := r.recent[key]
	if !shared {
		read = recentRead[V]{time.Now(), sync.OnceValues(func() (V, error) {
			ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
			defer cancel()
			return r.read(ctx, key)
		})}
		if r.recent == nil {
			r.recent = map[K]recentRead[V]{}
		}
		r.recent[key] = read
	}
	r.mu.Unlock()
	value, err := read.result()
	return value, read.began, err
}
