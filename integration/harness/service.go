package harness

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/labelsync/labelsync/integration/harness/install"
)

// Service is a labelsync process of a test. Its log is shown if the test fails.
type Service struct {
	*install.Service
	t testing.TB
}

// Launch starts a service with further NAME=VALUE settings, and does not wait for it.
func (e *Env) Launch(command install.Command, settings ...string) *Service {
	e.t.Helper()
	service, err := e.Install.Launch(e.t.Context(), command, settings...)
	Must(e.t, err)
	return &Service{Service: service, t: e.t}
}

// Start starts a service, and waits until it is ready.
func (e *Env) Start(command install.Command, settings ...string) *Service {
	e.t.Helper()
	service := e.Launch(command, settings...)
	service.WaitReady()
	return service
}

// StartSync starts a watcher and a worker, and waits until both are ready.
func (e *Env) StartSync(settings ...string) (watcher, worker *Service) {
	e.t.Helper()
	watcher, worker = e.Launch(install.Watcher, settings...), e.Launch(install.Worker, settings...)
	watcher.WaitReady()
	worker.WaitReady()
	return watcher, worker
}

// WaitReady returns once /readyz answers 200.
func (s *Service) WaitReady() {
	s.t.Helper()
	Must(s.t, s.AwaitReady(s.t.Context()))
}

// WaitLog returns the first log line that contains every one of parts, once there is one.
func (s *Service) WaitLog(parts ...string) string {
	s.t.Helper()
	line, err := s.AwaitLog(s.t.Context(), parts...)
	Must(s.t, err)
	return line
}

// URL returns the base URL of the "ops" or "gateway" server, for plain HTTP.
func (s *Service) URL(server string) string {
	s.t.Helper()
	address, err := s.Address(s.t.Context(), server)
	Must(s.t, err)
	return "http://" + address
}

// Metric returns the sum of a metric's series that have all the NAME=VALUE labels.
func (s *Service) Metric(name string, labels ...string) float64 {
	s.t.Helper()
	metrics, err := s.Scrape(s.t.Context())
	Must(s.t, err)
	return metrics.Sum(name, labels...)
}

// WaitMetric returns once Metric is at least atLeast.
func (s *Service) WaitMetric(atLeast float64, name string, labels ...string) {
	s.t.Helper()
	Eventually(s.t, fmt.Sprintf("%s%v of %s to reach %v", name, labels, s.Name, atLeast), func() error {
		if got := s.Metric(name, labels...); got < atLeast {
			return fmt.Errorf("it is %v", got)
		}
		return nil
	})
}

// WaitExit returns the exit code once the service has ended.
func (s *Service) WaitExit() int {
	s.t.Helper()
	code, err := s.Wait(s.t.Context())
	Must(s.t, err)
	return code
}

// Stop sends SIGTERM, and requires exit code 0.
func (s *Service) Stop() {
	s.t.Helper()
	code, err := s.Terminate(s.t.Context())
	Must(s.t, err)
	if code != 0 {
		s.t.Errorf("%s exited with %d after SIGTERM, want 0", s.Name, code)
	}
}

// reviewLogs fails the test if a service crashed or NATS denied it something, and shows the logs of a failed test.
func reviewLogs(t testing.TB, services []*install.Service, allowDenials bool) {
	t.Helper()
	for _, service := range services {
		if slices.ContainsFunc(service.Lines(), isCrash) {
			t.Errorf("%s crashed", service.Name)
		}
		if denied := service.LogLines("Permissions Violation"); len(denied) > 0 && !allowDenials {
			t.Errorf("%s lacks a NATS permission (see deploy/chart/templates/_nats-permissions.tpl): %s", service.Name, denied[0])
		}
	}
	if !t.Failed() {
		return
	}
	for _, service := range services {
		t.Logf("end of the log of %s:\n%s", service.Name, service.Tail(80))
	}
}

func isCrash(line string) bool {
	return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") || line == "WARNING: DATA RACE"
}
