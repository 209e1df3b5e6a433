// Package ui serves the read-only web view. Its answers come from inspect, and it only arranges and prints them.
package ui

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/labelsync/labelsync/services/internal/inspect"
)

//go:embed static templates
var files embed.FS

// inspector is the part of an inspect.Inspector that the pages ask.
type inspector interface {
	Summary(context.Context) (inspect.Status, error)
	Overview(context.Context) (inspect.Overview, error)
	Explain(ctx context.Context, node string) (inspect.Explanation, error)
	Timeline(ctx context.Context, node string) ([]inspect.HistoryRow, error)
	CommandLine(args ...string) string
}

// inspectors returns the inspector of a Cluster of the fleet, or with "" that of the installation.
type inspectors func(ctx context.Context, cluster string) (inspector, error)

// Serve listens at addr until ctx ends. It calls listening with the URL of the cluster's first page.
func Serve(ctx context.Context, addr string, live *inspect.Live, cluster string, listening func(url string)) error {
	return serve(ctx, addr, func(ctx context.Context, cluster string) (inspector, error) { return live.In(ctx, cluster) }, cluster, listening)
}

func serve(ctx context.Context, addr string, in inspectors, cluster string, listening func(url string)) error {
	host, port, err := net.SplitHostPort(addr)
	if err != nil || !isLoopback(host) {
		return fmt.Errorf("--addr is %q: expected a loopback address and a port, such as 127.0.0.1:8400\nthe page acts with your credentials; to reach it from another machine, use 'ssh -L'", addr)
	}
	if host == localhost {
		host = "127.0.0.1" // whatever the name resolves to here
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return fmt.Errorf("--addr: %w", err)
	}
	// A browser shares cookies between ports.
	access := guard{token: rand.Text(), cookie: "labelsync-" + strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)}
	server := &http.Server{Handler: access.protect(routes(in)), ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	listening("http://" + listener.Addr().String() + link("/", "cluster", cluster, tokenParameter, access.token))
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func routes(in inspectors) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.Handle("GET /{$}", in.page(showFirst))
	mux.Handle("GET /nodes/{name}", in.page(showNode))
	mux.Handle("GET /sources", in.page(showSources))
	return mux
}
