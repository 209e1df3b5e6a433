package worker

import (
	"context"
	"errors"
	"net/http/httptrace"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/services/internal/kube/evictor"
	"github.com/labelsync/labelsync/services/internal/nats/work"
)

// evictionResults are the metric's labels. An eviction that is forced counts as deleted.
var evictionResults = map[work.Result]string{work.Written: "evicted", work.Blocked: "blocked", work.Stale: "gone", work.Expired: "expired", work.Failed: "failed"}

const deleted = "deleted"

// handleEviction makes one attempt. Whether there is another is for the watcher to decide.
func (h *handler) handleEviction(ctx context.Context, message jetstream.Msg) {
	// A redelivery would come after the deadline.
	_ = message.Ack()
	eviction, err := work.DecodeEviction(message.Headers(), message.Data())
	outcome := work.Outcome{EventID: eviction.ID, Result: work.Failed}
	if err != nil {
		h.log.Error("dropped an eviction; its Pod stays", "error", err)
	} else {
		outcome.Result, err = h.evict(ctx, eviction)
	}
	if err != nil {
		outcome.Error = err.Error()
	}
	result := evictionResults[outcome.Result]
	if outcome.Result == work.Written && eviction.Force {
		result = deleted
	}
	h.evictions.WithLabelValues(result).Inc()
	if err := h.queue.Answer(outcome); err != nil {
		h.log.Debug("answering an eviction failed", "node", eviction.Node, "error", err)
	}
	if outcome.Result == work.Written {
		h.log.Info(result+" a Pod", "node", eviction.Node, "pod", eviction.Namespace+"/"+eviction.Pod, "for", eviction.Source.Describe())
		h.keepInHistory(ctx, func(ctx context.Context) error { return h.audit.PodEvicted(ctx, h.cluster, eviction) })
	}
}

func (h *handler) evict(ctx context.Context, eviction work.Eviction) (work.Result, error) {
	if h.settings.DryRun {
		return work.Failed, errors.New("the worker makes a dry run")
	}
	if !time.Now().Before(eviction.Deadline) {
		return work.Expired, nil
	}
	remove := h.pods.Evict
	if eviction.Force {
		remove = h.pods.Delete
	}
	ctx, cancel := context.WithTimeout(ctx, work.EvictionTimeout)
	defer cancel()
	// Connecting can take seconds, so a request that is not sent by the deadline is given up.
	unsent := time.AfterFunc(time.Until(eviction.Deadline), cancel)
	defer unsent.Stop()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { unsent.Stop() }})
	err := remove(ctx, types.NamespacedName{Namespace: eviction.Namespace, Name: eviction.Pod}, eviction.UID)
	switch _, refused := errors.AsType[evictor.RefusalError](err); {
	case err == nil:
		return work.Written, nil
	case refused:
		return work.Blocked, err
	case errors.Is(err, evictor.ErrGone):
		return work.Stale, nil
	case errors.Is(ctx.Err(), context.Canceled):
		return work.Failed, errors.New("the API server could not be reached in time")
	}
	return work.Failed, err
}
