package cli

import (
	"context"
	"fmt"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/kube"
)

// homeServer is the cluster that the kubeconfig names. It holds the Lease and the rules.
func (s *session) homeServer() (*inspect.APIServer, error) {
	if s.home != nil {
		return s.home, nil
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: s.kubeContext})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no cluster is named in %q: set KUBECONFIG or pass --kubeconfig", rules.GetLoadingPrecedence())
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if s.home, err = inspect.NewAPIServer(kube.Tune(config)); err != nil {
		return nil, err
	}
	s.home.Namespace, _, _ = loader.Namespace()
	return s.home, nil
}

// installation opens s.inspector.
func (s *session) installation(ctx context.Context) (*inspect.Installation, error) {
	if s.found != nil {
		return s.found, nil
	}
	home, err := s.homeServer()
	if err != nil {
		return nil, err
	}
	s.inspector, err = inspect.Open(ctx, inspect.Options{
		Home: home, Instance: s.namedInstance(), Namespace: s.namedNamespace(), Cluster: s.cluster,
		// LABELSYNC_NAMESPACE may be left over from another cluster, so it only narrows a choice.
		NamespaceIsHint: s.namespace == "",
		NATS:            s.optionalNATS, CommandLine: s.nextIn, OnWarning: s.warnf,
		OnProgress: func(activity string) func() { return s.notices.Progress(activity, 0).Stop },
	})
	if err != nil {
		return nil, err
	}
	found, err := s.inspector.Installation(ctx)
	if err == nil {
		s.found = new(*found)
	}
	return s.found, err
}

func (s *session) requiredInstallation(ctx context.Context) (*inspect.Installation, error) {
	found, err := s.installation(ctx)
	if err != nil {
		return nil, err
	}
	return found, found.Require()
}

func (s *session) nodeServer(ctx context.Context) (*inspect.APIServer, error) {
	if _, err := s.installation(ctx); err != nil {
		return nil, err
	}
	return s.inspector.NodeServer(ctx)
}
