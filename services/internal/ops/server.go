// Package ops is what operators see of a running service: health, readiness and metrics.
package ops

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/labelsync/labelsync/services/internal/ops/health"
)

// Server serves /healthz, /readyz and /metrics.
type Server struct {
	Metrics *prometheus.Registry
	http    *http.Server
	// required is nil while the process is starting.
	required atomic.Pointer[[]*health.Check]
}

// Listen serves on addr until Close. The process is not ready before SetRequired is called.
// profiles adds Go's /debug/pprof pages.
func Listen(ctx context.Context, addr string, profiles bool, log *slog.Logger) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	s := &Server{Metrics: prometheus.NewRegistry()}
	s.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	mux := http.NewServeMux()
	// Liveness ignores outside systems: a restart would not mend them.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.serveReady)
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{}))
	if profiles {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	s.http = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() { _ = s.http.Serve(listener) }()
	log.Info("listening", "server", "ops", "addr", listener.Addr().String())
	return s, nil
}

// SetRequired makes readiness depend on the checks.
func (s *Server) SetRequired(checks []*health.Check) { s.required.Store(&checks) }

// Close stops serving.
func (s *Server) Close() { _ = s.http.Close() }

func (s *Server) serveReady(w http.ResponseWriter, r *http.Request) {
	if problems := s.problems(); len(problems) > 0 {
		http.Error(w, strings.Join(problems, "\n"), http.StatusServiceUnavailable)
	} else {
		_, _ = fmt.Fprintln(w, "ok")
	}
	if r.URL.Query().Has("verbose") {
		for _, problem := range health.FailingChecks() {
			_, _ = fmt.Fprintln(w, problem.String())
		}
	}
}

func (s *Server) problems() []string {
	required := s.required.Load()
	if required == nil {
		return []string{health.ErrStarting.Error()}
	}
	var problems []string
	for _, check := range *required {
		if err := check.Err(); err != nil {
			problems = append(problems, check.String()+": "+err.Error())
		}
	}
	return problems
}
