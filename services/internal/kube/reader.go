package kube

import (
	"context"
	"errors"
	"net/url"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// retryingReader retries failed lists and watches itself. An informer would hide
// the failure, and back off for up to a minute after the server is back.
type retryingReader struct {
	list   func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch  func(context.Context, metav1.ListOptions) (watch.Interface, error)
	report func(error)
	onList func()
	// stored returns the version that the cache has reached, or "" before its first read.
	stored func() string

	mu sync.Mutex
	// failures counts failed requests, and reread is that count at the last read of everything.
	failures, reread int
}

func (r *retryingReader) listWatch() *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return retry(ctx, r.fail, outdated, func() (runtime.Object, error) {
				if options.Continue != "" {
					return r.list(ctx, options)
				}
				return readAll(ctx, r, options, r.list)
			})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if options.SendInitialEvents == nil {
				return retry(ctx, r.fail, outdated, func() (watch.Interface, error) { return r.resume(ctx, options) })
			}
			// A server that cannot stream a list says so; the informer then lists.
			informerHandles := func(err error) bool {
				return outdated(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsInternalError(err)
			}
			return retry(ctx, r.fail, informerHandles, func() (watch.Interface, error) { return readAll(ctx, r, options, r.watch) })
		},
	}
}

func (r *retryingReader) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures++
	r.report(err)
}

func (r *retryingReader) behind() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failures != r.reread
}

// resume has the informer read everything again after a failure. A watch that
// opens proves nothing: what it missed is still to come, or has expired.
func (r *retryingReader) resume(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	watcher, err := r.watch(ctx, options)
	if err != nil {
		return nil, err
	}
	// A server whose etcd was restored accepts a watch from a version that it has not reached, and sends nothing.
	current, err := r.serverVersion(ctx)
	if err != nil {
		watcher.Stop()
		return nil, err
	}
	if order, incomparable := resourceversion.CompareResourceVersion(current, options.ResourceVersion); incomparable == nil && order < 0 {
		r.fail(errors.New("the API server has gone back to an earlier state"))
	}
	if !r.behind() {
		return watcher, nil
	}
	watcher.Stop()
	return nil, apierrors.NewResourceExpired("the cache is read again after a failure")
}

func (r *retryingReader) serverVersion(ctx context.Context) (string, error) {
	probe, err := r.list(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return "", err
	}
	return meta.NewAccessor().ResourceVersion(probe)
}

// readAll starts a list, or a watch that streams one.
func readAll[T any](ctx context.Context, r *retryingReader, options metav1.ListOptions, read func(context.Context, metav1.ListOptions) (T, error)) (result T, err error) {
	// Any other version may be answered from a stale cache, which would take Nodes backwards.
	options.ResourceVersion = ""
	if r.onList != nil {
		r.onList()
	}
	if !r.behind() {
		return read(ctx, options)
	}
	var current string
	before := r.stored()
	if before != "" {
		if current, err = r.serverVersion(ctx); err != nil {
			return result, err
		}
	}
	if result, err = read(ctx, options); err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.reread = r.failures
		go r.clearOnceAt(ctx, before, current, r.failures)
	}
	return result, err
}

// clearOnceAt ends the failure when the cache has reached that version, unless another has come.
// The version that it had before proves nothing if the server has gone back since.
func (r *retryingReader) clearOnceAt(ctx context.Context, before, version string, failures int) {
	_ = wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		stored := r.stored()
		order, incomparable := resourceversion.CompareResourceVersion(stored, version)
		r.mu.Lock()
		defer r.mu.Unlock()
		caughtUp := r.failures == failures && (incomparable != nil || order == 0 || order > 0 && stored != before)
		if caughtUp {
			r.report(nil)
		}
		return caughtUp || r.failures != failures, nil
	})
}

func outdated(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

func retry[T any](ctx context.Context, report func(error), informerHandles func(error) bool, read func() (T, error)) (T, error) {
	backoff := wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 4 * time.Second}
	for {
		result, err := read()
		if err == nil || ctx.Err() != nil || informerHandles(err) {
			return result, err
		}
		report(WithoutURL(err))
		select {
		case <-ctx.Done():
			return result, ctx.Err()
		case <-time.After(backoff.Step()):
		}
	}
}

// WithoutURL drops the request's URL from a transport error, so that equal causes read alike.
func WithoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}
