package integration

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// idToken has no signature, which only an API server would check.
func idToken(expires time.Time) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, expires.Unix())) + ".x"
}

// One server is the issuer, and lets the bearers of its token through to the API server.
func TestCommandsSignInWithOIDC(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Create(fixture.Node("n"))
	admin, err := env.Plane.Config(kube.Admin)
	harness.Must(t, err)
	target, err := url.Parse(admin.Host)
	harness.Must(t, err)
	api := httputil.NewSingleHostReverseProxy(target)
	api.Transport, err = rest.TransportFor(admin)
	harness.Must(t, err)

	fresh, mux := idToken(time.Now().Add(time.Hour)), http.NewServeMux()
	var refreshes atomic.Int32
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"token_endpoint":"https://%s/token"}`, r.Host)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, _ *http.Request) {
		refreshes.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"a","id_token":%q,"refresh_token":"second"}`, fresh)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+fresh {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		api.ServeHTTP(w, r)
	})
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)

	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	path := filepath.Join(t.TempDir(), "kubeconfig")
	harness.Must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "c",
		Contexts:       map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "u"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"c": {Server: server.URL, CertificateAuthorityData: authority}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"u": {AuthProvider: &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{
			"idp-issuer-url": server.URL, "idp-certificate-authority-data": base64.StdEncoding.EncodeToString(authority),
			"client-id": "kubernetes", "id-token": idToken(time.Now().Add(-time.Hour)), "refresh-token": "first",
		}}}},
	}, path))

	for range 2 {
		if result := env.Run("plan", "--kubeconfig", path); result.ExitCode != 0 || !strings.Contains(result.Stdout, "1 Node") {
			t.Fatalf("plan gave %+v", result)
		}
	}
	saved, err := clientcmd.LoadFromFile(path)
	harness.Must(t, err)
	if got := saved.AuthInfos["u"].AuthProvider.Config["refresh-token"]; got != "second" || refreshes.Load() != 1 {
		t.Errorf("after %d refreshes the file has the refresh token %q", refreshes.Load(), got)
	}
}
