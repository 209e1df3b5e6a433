// Package report turns a note into a log line, a metric and a Kubernetes Event on its Node.
package report

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

const (
	// Events yield to the writes that matter. client-go's recorder would drop
	// them instead, when one cause touches thousands of Nodes.
	eventsPerSecond = 50
	eventBurst      = 100
	maxAttempts     = 8

	// A cause that many Nodes share is logged again only after it has been quiet this long.
	sharedQuiet = time.Minute
)

// Reporter reports on the Nodes of one cluster.
type Reporter struct {
	instance string
	log      *slog.Logger
	counter  *prometheus.CounterVec
	events   corev1client.EventInterface
	queue    *eventQueue
	health   *health.Check
	// repeats spaces out the Events for notes that are still active.
	repeats    workqueue.TypedDelayingInterface[*ActiveNote]
	repeatedAt time.Time

	fenceLimits fenceLimits

	mu         sync.Mutex
	sharedSeen map[plan.Note]time.Time
	prunedAt   time.Time
}

type pendingEvent struct {
	node string
	uid  types.UID
	note plan.Note
	// since is when the cause began, and at when this Event was due.
	since, at time.Time
	// serial makes the Event's name, so that an attempt which landed after all is not repeated.
	serial   int64
	attempts int
}

// New returns a Reporter whose Events wait for Run, which must be called. counter has the one label "reason".
func New(config *rest.Config, instance string, log *slog.Logger, counter *prometheus.CounterVec) (*Reporter, error) {
	config = kube.Protobuf(config)
	config.QPS, config.Burst, config.Timeout = eventsPerSecond, eventBurst, 10*time.Second
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}
	return &Reporter{
		instance: instance, log: log, counter: counter, sharedSeen: map[plan.Note]time.Time{},
		// Kubernetes keeps the Events of cluster-scoped objects in the default namespace.
		events: client.Events(metav1.NamespaceDefault),
		queue:  newEventQueue(), repeats: workqueue.NewTypedDelayingQueue[*ActiveNote](), repeatedAt: time.Now(),
		health: health.NewCheck(log, "creating Events"),
	}, nil
}

// Report does not block. The caller sees to it that each cause is reported once.
func (r *Reporter) Report(node *corev1.Node, note plan.Note) {
	now := time.Now()
	r.counter.WithLabelValues(string(note.Reason)).Inc()
	level := slog.LevelWarn
	if note.Reason.Routine() {
		level = slog.LevelInfo
	}
	if note.Shared && r.seenRecently(note, now) {
		level = slog.LevelDebug
	}
	r.log.Log(context.Background(), level, note.String(), "node", node.Name, "reason", note.Reason)
	// A rollout can queue thousands of Nodes, and their waiting must cost the API server nothing.
	if note.Reason != plan.ReasonQueued {
		r.queue.push(pendingEvent{node: node.Name, uid: node.UID, note: note, since: now, at: now})
	}
}

func (r *Reporter) seenRecently(note plan.Note, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.prunedAt) > sharedQuiet {
		r.prunedAt = now
		maps.DeleteFunc(r.sharedSeen, func(_ plan.Note, at time.Time) bool { return now.Sub(at) > sharedQuiet })
	}
	note.Source = note.Source.Owner()
	seen := now.Sub(r.sharedSeen[note]) <= sharedQuiet
	r.sharedSeen[note] = now
	return seen
}

// Run creates Events until ctx ends.
func (r *Reporter) Run(ctx context.Context) {
	defer r.repeats.ShutDown()
	context.AfterFunc(ctx, r.queue.owners.ShutDown)
	go r.runRepeats()
	for {
		pending, shutdown := r.queue.pop()
		if shutdown || ctx.Err() != nil {
			return
		}
		_, err := r.events.Create(ctx, r.event(pending), metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			err = nil // an earlier attempt landed after all
		}
		if ctx.Err() == nil {
			r.health.Set(kube.WithoutURL(err))
		}
		if err != nil && pending.attempts < maxAttempts {
			delay := min(time.Second<<pending.attempts, time.Minute)
			pending.attempts++
			time.AfterFunc(delay, func() { r.queue.push(pending) })
		}
	}
}

func (r *Reporter) event(pending pendingEvent) *corev1.Event {
	eventType := corev1.EventTypeWarning
	if pending.note.Reason.Routine() {
		eventType = corev1.EventTypeNormal
	}
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: fmt.Sprintf("%s.%x", strings.TrimRight(fmt.Sprintf("%.200s", pending.node), ".-"), pending.serial)},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: pending.node, UID: pending.uid},
		Type:           eventType, Reason: string(pending.note.Reason), Message: health.Truncate(pending.note.String()),
		Source: corev1.EventSource{Component: r.instance}, ReportingController: "labelsync.io/watcher", ReportingInstance: r.instance,
		FirstTimestamp: metav1.NewTime(pending.since), LastTimestamp: metav1.NewTime(pending.at), Count: 1,
	}
}
