package gateway

import (
	"context"
	"net/http"
	"time"
)

// endLater returns a context that ends delay after stopping does. Kubernetes sends
// SIGTERM while it is still taking the Pod out of its Service, so requests keep coming.
func endLater(stopping context.Context, delay time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stopping))
	context.AfterFunc(stopping, func() { time.AfterFunc(delay, cancel) })
	return ctx, cancel
}

// closeConnections has each answer after stopping tell its client to connect again, which takes
// it to another gateway. Closing an idle connection instead could cut a request that is on its way.
func closeConnections(stopping context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if stopping.Err() != nil {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}
