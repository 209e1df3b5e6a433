package cli

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/state"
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

// confirmTimeout is how long a running watcher gets to plan every Node with new controls.
const confirmTimeout = 30 * time.Second

func (s *session) editControls(ctx context.Context, found *inspect.Installation, edit func(*state.Controls)) (state.Controls, error) {
	controls, err := found.Store.EditControls(ctx, func(controls *state.Controls) error {
		edit(controls)
		return nil
	})
	if err != nil {
		return controls, s.home.Failed("writing the ConfigMap "+found.Namespace+"/"+state.Name(found.Instance), err)
	}
	return controls, nil
}

// confirmed waits until the watcher has planned every Node with the controls.
func (s *session) confirmed(ctx context.Context, found *inspect.Installation, controls state.Controls) bool {
	if found.Watcher == "" {
		return false
	}
	progress := s.notices.Progress("Waiting for the watcher", 0)
	defer progress.Stop()
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	return found.Store.WaitSeen(ctx, controls.Revision) == nil
}

func confirmation(found *inspect.Installation, confirmed bool) string {
	switch {
	case confirmed:
		return "The watcher has taken it up."
	case found.Watcher == "":
		return "No watcher is running; the next one will take it up."
	default:
		return "It is stored, but the watcher has not confirmed it yet."
	}
}

// refreshState is for a decision that the periodic summary is too old for.
func (s *session) refreshState(ctx context.Context, found *inspect.Installation) error {
	// An edit that changes nothing makes the watcher finish planning and write a new summary.
	controls, err := s.editControls(ctx, found, func(*state.Controls) {})
	if err != nil {
		return err
	}
	s.confirmed(ctx, found, controls)
	if found.State, err = found.Store.Read(ctx); err != nil {
		return s.home.Failed("reading the watcher's summary", err)
	}
	return nil
}
