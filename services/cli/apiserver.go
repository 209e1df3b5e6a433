package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/kube/fleet"
)

// requestTimeout bounds each request that is not a watch, so that no command hangs.
const requestTimeout = 30 * time.Second

// apiServer is one cluster, as the operator's credentials reach it.
type apiServer struct {
	// config has no timeout, and so suits watches.
	config *rest.Config
	client kubernetes.Interface
	// namespace is the kubeconfig context's.
	namespace string
	// clusterLabels are those of the Cluster object, in a fleet.
	clusterLabels map[string]string
}

func newAPIServer(config *rest.Config) (*apiServer, error) {
	server := &apiServer{config: config}
	var err error
	if server.client, err = kubernetes.NewForConfig(kube.Protobuf(server.bounded())); err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}
	return server, nil
}

func (a *apiServer) bounded() *rest.Config {
	config := rest.CopyConfig(a.config)
	config.Timeout = requestTimeout
	return config
}

// failed says what was being done, and where.
func (a *apiServer) failed(activity string, err error) error {
	return fmt.Errorf("%s at %s: %w", activity, a.config.Host, kube.WithoutURL(err))
}

// homeServer is the cluster that the kubeconfig names. It holds the Lease and the rules.
func (s *session) homeServer() (*apiServer, error) {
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
	if s.home, err = newAPIServer(kube.Tune(config)); err != nil {
		return nil, err
	}
	s.home.namespace, _, _ = loader.Namespace()
	return s.home, nil
}

// nodeServer is the cluster that holds the Nodes: the one that --cluster names, or else the home cluster.
func (s *session) nodeServer(ctx context.Context) (*apiServer, error) {
	site, err := s.installation(ctx)
	switch {
	case err != nil:
		return nil, err
	case s.cluster == "" && site.state.Installation.Fleet:
		return nil, errClusterNeeded
	case s.cluster == "":
		return s.home, nil
	case site.state.Installed && !site.state.Installation.Fleet:
		return nil, site.unknownCluster(s.cluster)
	}
	if s.workload == nil {
		s.workload, err = s.home.workloadServer(ctx, s.cluster)
	}
	return s.workload, err
}

// workloadServer reaches a Cluster of the fleet with the kubeconfig in its Secret.
func (a *apiServer) workloadServer(ctx context.Context, cluster string) (*apiServer, error) {
	client, err := metadata.NewForConfig(a.bounded())
	if err != nil {
		return nil, err
	}
	namespace, name, _ := strings.Cut(cluster, "/")
	var object *metav1.PartialObjectMetadata
	for _, resource := range clusterAPI("clusters") {
		if object, err = client.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			break
		}
	}
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no Cluster %s at %s", cluster, a.config.Host)
	}
	if err != nil {
		return nil, a.failed("reading the Cluster "+cluster, err)
	}
	config, err := fleet.Config(ctx, a.bounded(), cluster)
	if err != nil {
		return nil, fmt.Errorf("the Cluster %s: %w", cluster, err)
	}
	server, err := newAPIServer(config)
	if err == nil {
		server.clusterLabels = object.Labels
	}
	return server, err
}

// clusterAPI lists the versions of a Cluster API resource, in the order to try them.
func clusterAPI(resource string) []schema.GroupVersionResource {
	named := schema.GroupResource{Group: "cluster.x-k8s.io", Resource: resource}
	return []schema.GroupVersionResource{named.WithVersion("v1beta2"), named.WithVersion("v1beta1")}
}

var errClusterNeeded = errors.New("this installation serves a fleet: name a Cluster with --cluster NAMESPACE/NAME")
