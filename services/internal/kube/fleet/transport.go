package fleet

import (
	"bytes"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/labelsync/labelsync/services/internal/kube"
)

// rotatingTransport carries the requests to one API server. Its credentials can be
// changed under the clients that use it, which so keep their caches and timers.
type rotatingTransport struct {
	first *rest.Config
	// dialer keeps a dropped cluster from leaving connections behind.
	dialer  *connrotation.Dialer
	current atomic.Pointer[http.RoundTripper]
}

// newRotatingTransport returns the config with which clients use the transport.
func newRotatingTransport(config *rest.Config) (*rotatingTransport, *rest.Config, error) {
	t := &rotatingTransport{first: config, dialer: connrotation.NewDialer((&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext)}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, nil, err
	}
	if err := t.rotate(config); err != nil {
		return nil, nil, err
	}
	return t, kube.Tune(&rest.Config{Host: server.String(), Transport: t}), nil
}

// sameServer is false for another CA too: a cluster that was built again at one address shares no history with the last.
func (t *rotatingTransport) sameServer(config *rest.Config) bool {
	return t.first.Host == config.Host && bytes.Equal(t.first.CAData, config.CAData)
}

// rotate lets the requests under way finish with the credentials that they have.
func (t *rotatingTransport) rotate(config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.Dial = t.dialer.DialContext
	if config.Proxy == nil {
		config.Proxy = http.ProxyFromEnvironment // keeps the transport out of client-go's process-wide cache
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return err
	}
	if before := t.current.Swap(&transport); before != nil {
		utilnet.CloseIdleConnectionsFor(*before)
	}
	return nil
}

func (t *rotatingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return (*t.current.Load()).RoundTrip(request)
}
