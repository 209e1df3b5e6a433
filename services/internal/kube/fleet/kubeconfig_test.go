package fleet

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func kubeconfig(cluster, user string) []byte {
	return fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c,
  contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: "https://127.0.0.1:1", %s}}],
  users: [{name: u, user: {token: s3cret}}, {name: unused, user: {%s}}]}`, cluster, user)
}

func TestUnsafeKubeconfigsAreRefused(t *testing.T) {
	if config, err := parseKubeconfig("a/b", kubeconfig("", "")); err != nil || config.BearerToken != "s3cret" {
		t.Fatalf("inline credentials gave %v", err)
	}
	for cause, text := range map[string][]byte{
		"exec":                  kubeconfig("", "exec: {command: absent}"),
		"auth-provider":         kubeconfig("", "auth-provider: {name: oidc}"),
		"tokenFile":             kubeconfig("", "tokenFile: absent"),
		"client-certificate":    kubeconfig("", "client-certificate: absent"),
		"client-key":            kubeconfig("", "client-key: absent"),
		"certificate-authority": kubeconfig("certificate-authority: absent", ""),
		"not a kubeconfig":      []byte("users: s3cret"),
		"no configuration":      []byte("{}"),
	} {
		_, err := parseKubeconfig("a/b", text)
		if !errors.Is(err, ErrNoCredentials) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want a refusal for %s", err, cause)
		}
	}
}
