// Package remote reaches into a Pod through the API server, as kubectl port-forward and kubectl exec do.
package remote

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

const loopback = "127.0.0.1"

// Pod is one Pod, as a user's credentials reach it.
type Pod struct {
	Config          *rest.Config
	Client          kubernetes.Interface
	Namespace, Name string
}

func (p Pod) request(subresource string) *rest.Request {
	return p.Client.CoreV1().RESTClient().Post().Resource("pods").Namespace(p.Namespace).Name(p.Name).SubResource(subresource)
}

// needsSPDY is kubectl's test for an API server or proxy that takes no WebSocket.
func needsSPDY(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}

// Output runs a command in the container, and returns its standard output.
func (p Pod) Output(ctx context.Context, container string, command ...string) (string, error) {
	target := p.request("exec").VersionedParams(&corev1.PodExecOptions{Container: container, Command: command, Stdout: true, Stderr: true}, scheme.ParameterCodec).URL()
	preferred, err := remotecommand.NewWebSocketExecutor(p.Config, http.MethodGet, target.String())
	if err != nil {
		return "", err
	}
	older, err := remotecommand.NewSPDYExecutor(p.Config, http.MethodPost, target)
	if err != nil {
		return "", err
	}
	executor, err := remotecommand.NewFallbackExecutor(preferred, older, needsSPDY)
	if err != nil {
		return "", err
	}
	var stdout, stderr bytes.Buffer
	switch err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr}); {
	case err == nil:
		return stdout.String(), nil
	// After a cancellation the streams may still be writing.
	case ctx.Err() != nil || stderr.Len() == 0:
		return "", err
	default:
		return "", fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String()))
	}
}

// Dial connects to a port of the Pod, also one on its loopback. As with net.Dialer, ctx bounds only the connecting.
func (p Pod) Dial(ctx context.Context, port string) (_ net.Conn, err error) {
	dialer, err := p.streamDialer(p.request("portforward").URL())
	if err != nil {
		return nil, err
	}
	forwarding, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			stop()
		}
	}()
	ready, failed := make(chan struct{}), make(chan error, 1)
	forwarder, err := portforward.NewOnAddressesForStreamingWithContext(forwarding, dialer, []string{loopback}, []string{"0:" + port}, ready, io.Discard, io.Discard)
	if err != nil {
		return nil, err
	}
	go func() { failed <- forwarder.ForwardPorts() }()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-failed:
		return nil, err
	case <-ready:
	}
	ports, err := forwarder.GetPorts()
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(loopback, strconv.Itoa(int(ports[0].Local))))
	if err != nil {
		return nil, err
	}
	return &forwardedConn{conn, stop}, nil
}

func (p Pod) streamDialer(target *url.URL) (httpstream.Dialer, error) {
	preferred, err := portforward.NewSPDYOverWebsocketDialerForStreaming(target, p.Config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(p.Config)
	if err != nil {
		return nil, err
	}
	older := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, target)
	return portforward.NewFallbackDialerForStreaming(preferred, older, needsSPDY), nil
}

// forwardedConn ends its port-forward when it is closed.
type forwardedConn struct {
	net.Conn
	stop func()
}

func (c *forwardedConn) Close() error {
	defer c.stop()
	return c.Conn.Close()
}
