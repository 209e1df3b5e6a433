package integration

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/pki"
)

func TestLargeBodiesOnOneHTTP2ConnectionDoNotBlockEachOther(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	useGatewaySenders(t, env, gatewaySender("ops", gatewayKeys))
	authority, err := pki.NewAuthority()
	harness.Must(t, err)
	pair, err := authority.Issue("gateway")
	harness.Must(t, err)
	certFile, keyFile, err := pair.Write(t.TempDir(), "gateway")
	harness.Must(t, err)
	ops := callGateway(t, env.Start(install.Gateway, "LABELSYNC_GATEWAY_TLS_CERT_FILE="+certFile, "LABELSYNC_GATEWAY_TLS_KEY_FILE="+keyFile), "ops")
	ops.url = strings.Replace(ops.url, "http", "https", 1)
	ops.client = &http.Client{Transport: &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: authority.Pool()}}}
	defer ops.client.CloseIdleConnections()
	ops.set("first", "n", gatewayLabel).stored()

	var requests errgroup.Group
	for i := range 6 {
		requests.Go(func() error {
			padded := strings.Repeat(" ", 2<<20) + gatewayInventory(fmt.Sprint(i, "."), 1, false)
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, ops.url+"/v1/events", strings.NewReader(padded))
			if err != nil {
				return err
			}
			request.Header = http.Header{"Authorization": {"Bearer " + ops.token}, "Content-Type": {"application/cloudevents+json"}}
			response, err := ops.client.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.ProtoMajor != 2 || response.StatusCode != http.StatusAccepted {
				return fmt.Errorf("got %s over %s", response.Status, response.Proto)
			}
			return nil
		})
	}
	harness.Must(t, requests.Wait())
}
