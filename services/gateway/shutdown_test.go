package gateway

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestShutdownDelayCountsFromTheSignal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const running, delay = time.Hour, 5 * time.Second
		start := time.Now()
		stopping, stop := context.WithTimeout(t.Context(), running)
		defer stop()
		ctx, cancel := endLater(stopping, delay)
		defer cancel()
		<-ctx.Done()
		if got := time.Since(start) - running; got != delay {
			t.Errorf("the gateway stops %s after the signal, want %s", got, delay)
		}
	})
}

func TestStoppingGatewayAnswersAndEndsConnections(t *testing.T) {
	stopping, stop := context.WithCancel(t.Context())
	defer stop()
	server := httptest.NewServer(closeConnections(stopping, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusAccepted)
	})))
	defer server.Close()
	for _, stopped := range []bool{false, true} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, nil)
		if err != nil {
			t.Fatal(err)
		}
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != http.StatusAccepted || response.Close != stopped {
			t.Errorf("stopped %t: got %s, and the connection closed: %t", stopped, response.Status, response.Close)
		}
		stop()
	}
}
