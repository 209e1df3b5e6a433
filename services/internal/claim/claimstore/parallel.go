package claimstore

import (
	"context"
	"iter"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// inFlight requests of one call share the connection, so that none waits for another's answer.
	inFlight = 64
	// maxBytesInFlight bounds one request's part of the connection that all senders share.
	maxBytesInFlight = 1 << 20
	// A server takes at most 1,000 messages in one atomic batch, unless told otherwise.
	perCommit      = 500
	requestTimeout = 10 * time.Second
)

// chunks splits items into runs of at most perCommit and maxBytes, or of one that is larger.
func chunks[T any](items []T, size func(T) int, maxBytes int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for len(items) > 0 {
			end, bytes := 1, size(items[0])
			for ; end < min(len(items), perCommit); end++ {
				if bytes += size(items[end]); bytes > maxBytes {
					break
				}
			}
			if !yield(items[:end]) {
				return
			}
			items = items[end:]
		}
	}
}

// forEach runs do for all items, inFlight at a time, and stops at the first error.
func forEach[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	if len(items) == 1 {
		return do(ctx, items[0])
	}
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(inFlight, len(items)) {
		group.Go(func() error {
			for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
				if err := do(ctx, items[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
