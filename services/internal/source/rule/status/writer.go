package status

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/catalog"
)

const (
	// interval is the least time between two writes to one status.
	interval = 2 * time.Second
	// Counts that miss some Nodes are written after maxIncomplete, so that one slow cluster does not hide the rest.
	maxIncomplete = 10 * time.Second
	recount       = 100 * time.Millisecond
	writeTimeout  = 10 * time.Second
)

// Writer keeps every status current.
type Writer struct {
	client   dynamic.Interface
	instance string
	log      *slog.Logger
	stale    chan struct{}
	leading  func() bool

	mu   sync.Mutex
	errs map[plan.SourceKind]error
}

// NewWriter writes under the instance's field manager, and only while leading returns true.
func NewWriter(client dynamic.Interface, instance string, leading func() bool, log *slog.Logger) *Writer {
	return &Writer{client: client, instance: instance, log: log, stale: make(chan struct{}, 1), leading: leading, errs: map[plan.SourceKind]error{}}
}

// Enqueue says that a status may be out of date. It never blocks.
func (w *Writer) Enqueue() {
	select {
	case w.stale <- struct{}{}:
	default:
	}
}

// Run blocks until ctx ends. count reports as complete totals for which every Node was planned with the present rules.
func (w *Writer) Run(ctx context.Context, catalogs []*catalog.Catalog, count func() (totals Totals, complete bool)) {
	var incompleteSince time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.stale:
		}
		// Taken first, so that the counts are never older than the generation that they are written for.
		snapshots := make([]*catalog.Snapshot, len(catalogs))
		for i, c := range catalogs {
			snapshots[i] = c.Snapshot()
		}
		totals, complete := count()
		if complete {
			incompleteSince = time.Time{}
		} else if incompleteSince.IsZero() {
			incompleteSince = time.Now()
		}
		pause := recount
		if !complete && time.Since(incompleteSince) < maxIncomplete {
			w.Enqueue()
		} else if w.writeAll(ctx, catalogs, snapshots, totals) {
			pause = interval
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (w *Writer) writeAll(ctx context.Context, catalogs []*catalog.Catalog, snapshots []*catalog.Snapshot, totals Totals) (tried bool) {
	for i, snapshot := range snapshots {
		var failure error
		for _, entry := range snapshot.Entries {
			current, found := catalogs[i].Status(entry)
			if !found {
				continue
			}
			wanted := statusOf(entry, totals.Of(entry.ID), current)
			if equality.Semantic.DeepEqual(wanted, current) {
				continue
			}
			if tried = true; !w.leading() {
				w.Enqueue() // the Lease may yet be renewed
				return tried
			}
			if err := w.write(ctx, snapshot.Type, entry, wanted); err != nil && !apierrors.IsNotFound(err) && failure == nil {
				failure = kube.WithoutURL(err)
			}
		}
		if ctx.Err() == nil {
			w.setErr(snapshot.Type.Source, failure)
		}
	}
	return tried
}

// Err says why a status of that kind could not be written at the last try.
func (w *Writer) Err(kind plan.SourceKind) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.errs[kind]
}

func (w *Writer) setErr(kind plan.SourceKind, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		if err.Error() != fmt.Sprint(w.errs[kind]) {
			w.log.Warn("the status of a rule cannot be written", "cause", err)
		}
		w.Enqueue()
	}
	w.errs[kind] = err
}

// write replaces the whole status, and only that of the object that was counted.
func (w *Writer) write(ctx context.Context, ruleType catalog.Type, entry catalog.Entry, status v1alpha1.Status) error {
	body, err := json.Marshal(status)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"add","path":"/status","value":%s}]`, entry.UID, body)
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err = w.client.Resource(ruleType.Resource).Patch(ctx, entry.ID.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: w.instance}, "status")
	return err
}
