package watcher

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/planner"
	"github.com/labelsync/labelsync/services/internal/state"
)

func TestTheSummaryIsWrittenOnlyByALeaderThatHasReadTheLastOne(t *testing.T) {
	var (
		readable, leading atomic.Bool
		writes            atomic.Int32
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			writes.Add(1)
		} else if !readable.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(corev1.ConfigMap{Data: map[string]string{
			"summary.json": `{"v":1,"data":{"clusters":[{"name":"a/b","uid":"former"}]}}`,
		}})
	}))
	defer server.Close()
	config := &rest.Config{Host: server.URL}
	store, err := state.NewStore(config, "default", "test")
	if err != nil {
		t.Fatal(err)
	}
	w := &watcher{config: config, conn: &bus.Conn{}, log: slog.New(slog.DiscardHandler), leading: leading.Load, metrics: newMetrics(prometheus.NewRegistry())}
	ignoring := planner.Settings{Machines: state.MachineSettings{Mode: state.MachinesIgnore}}
	sources, err := planner.Start(t.Context(), planner.Options{Config: config, Log: w.log, Settings: ignoring, ReadOnly: true})
	if err != nil {
		t.Fatal(err)
	}
	term := &term{watcher: w, sources: sources}
	term.state, _ = store.Follow(func() {})
	m := term.newMonitor()

	leading.Store(true)
	if err := m.publishSummary(t.Context(), 0); err == nil || writes.Load() > 0 {
		t.Fatalf("with the last summary unread: %d writes and the error %v", writes.Load(), err)
	}
	readable.Store(true)
	leading.Store(false)
	if err := m.publishSummary(t.Context(), 0); err != nil || writes.Load() > 0 {
		t.Fatalf("without the Lease: %d writes and the error %v", writes.Load(), err)
	}
	leading.Store(true)
	if err := m.publishSummary(t.Context(), 0); err != nil || writes.Load() != 1 {
		t.Fatalf("got %d writes and the error %v, want one write", writes.Load(), err)
	}
	if uid := m.clusters.uid("a/b"); uid != "former" {
		t.Errorf("the Cluster's UID is %q, want that of the last summary", uid)
	}
}
