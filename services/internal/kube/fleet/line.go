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

// line carries the requests to one API server. Its credentials can be changed
// under the clients that use it, which so keep their caches and timers.
type line struct {
	first *rest.Config
	// dialer keeps a dropped cluster from leaving connections behind.
	dialer    *connrotation.Dialer
	transport atomic.Pointer[http.RoundTripper]
}

// openLine returns the config with which clients use the line.
func openLine(config *rest.Config) (*line, *rest.Config, error) {
	l := &line{first: config, dialer: connrotation.NewDialer((&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext)}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, nil, err
	}
	if err := l.signIn(config); err != nil {
		return nil, nil, err
	}
	return l, kube.Tune(&rest.Config{Host: server.String(), Transport: l}), nil
}

// reaches is false for another CA too: a cluster that was built again at one address shares no history with the last.
func (l *line) reaches(config *rest.Config) bool {
	return l.first.Host == config.Host && bytes.Equal(l.first.CAData, config.CAData)
}

// signIn lets the requests under way finish with the credentials that they have.
func (l *line) signIn(config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.Dial = l.dialer.DialContext
	if config.Proxy == nil {
		config.Proxy = http.ProxyFromEnvironment // keeps the transport out of client-go's process-wide cache
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return err
	}
	if before := l.transport.Swap(&transport); before != nil {
		utilnet.CloseIdleConnectionsFor(*before)
	}
	return nil
}

func (l *line) RoundTrip(request *http.Request) (*http.Response, error) {
	return (*l.transport.Load()).RoundTrip(request)
}

func (l *line) hangUp() { l.dialer.CloseAll() }
