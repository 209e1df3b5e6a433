// Package kube holds the plumbing that every reader of a Kubernetes API shares.
package kube

import (
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/runtime"
	// The auth providers that kubectl has. Package fleet refuses them in a Secret.
	_ "k8s.io/client-go/plugin/pkg/client/auth"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// LoadConfig reads the kubeconfig at path. With an empty path it follows
// client-go's rules: KUBECONFIG, the home folder, then the Pod's service account.
func LoadConfig(path string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("expected a kubeconfig that names a cluster, or to run in a Pod; looked in %q", rules.GetLoadingPrecedence())
	}
	if err != nil {
		return nil, fmt.Errorf("expected a readable kubeconfig: %w", err)
	}
	return Tune(config), nil
}

// ManagedConfig reaches the cluster that KUBECONFIG names.
func ManagedConfig() (*rest.Config, error) {
	config, err := LoadConfig("")
	if err != nil {
		return nil, fmt.Errorf("KUBECONFIG: %w", err)
	}
	// Services run beside this API server, which would otherwise compress every event of a watch.
	config.DisableCompression = true
	return config, nil
}

// Tune returns a copy of config without client-side throttling. The API
// server's 429 answers, which client-go obeys, set the pace.
func Tune(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = -1, math.MaxInt32
	config.UserAgent = "labelsync"
	return config
}

// Protobuf returns a copy of config that asks for protobuf, which only built-in kinds speak.
func Protobuf(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	return config
}
