package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/kube/fleet"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// RequestTimeout bounds each request that is not a watch, so that no command hangs.
const RequestTimeout = 30 * time.Second

const pageSize = 500

var nodeResource = corev1.SchemeGroupVersion.WithResource("nodes")

// APIServer is one cluster, as the operator's credentials reach it.
type APIServer struct {
	// Config has no timeout, and so suits watches.
	Config *rest.Config
	Client kubernetes.Interface
	// Namespace is the kubeconfig context's.
	Namespace string
	// ClusterLabels are those of the Cluster object, in a fleet.
	ClusterLabels map[string]string

	metadata metadata.Interface
}

// NewAPIServer does not contact it.
func NewAPIServer(config *rest.Config) (*APIServer, error) {
	server := &APIServer{Config: config}
	var err error
	if server.Client, err = kubernetes.NewForConfig(kube.Protobuf(server.Bounded())); err == nil {
		server.metadata, err = metadata.NewForConfig(server.Bounded())
	}
	if err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}
	return server, nil
}

// Bounded is Config with RequestTimeout.
func (a *APIServer) Bounded() *rest.Config {
	config := rest.CopyConfig(a.Config)
	config.Timeout = RequestTimeout
	return config
}

// Failed says what was being done, and where.
func (a *APIServer) Failed(activity string, err error) error {
	return fmt.Errorf("%s at %s: %w", activity, a.Config.Host, kube.WithoutURL(err))
}

// workloadServer reaches a Cluster of the fleet with the kubeconfig in its Secret.
func (a *APIServer) workloadServer(ctx context.Context, cluster string) (_ *APIServer, err error) {
	namespace, name, _ := strings.Cut(cluster, "/")
	var object *metav1.PartialObjectMetadata
	for _, resource := range ClusterAPIVersions("clusters") {
		if object, err = a.metadata.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			break
		}
	}
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no Cluster %s at %s", cluster, a.Config.Host)
	}
	if err != nil {
		return nil, a.Failed("reading the Cluster "+cluster, err)
	}
	config, err := fleet.Config(ctx, a.Bounded(), cluster)
	if err != nil {
		return nil, fmt.Errorf("the Cluster %s: %w", cluster, err)
	}
	server, err := NewAPIServer(config)
	if err == nil {
		server.ClusterLabels = object.Labels
	}
	return server, err
}

// ClusterAPIVersions lists the versions of a Cluster API resource, in the order to try them.
func ClusterAPIVersions(resource string) []schema.GroupVersionResource {
	named := schema.GroupResource{Group: "cluster.x-k8s.io", Resource: resource}
	return []schema.GroupVersionResource{named.WithVersion("v1beta2"), named.WithVersion("v1beta1")}
}

// CheckNodeName says why no Node can have that name, or returns nil.
func CheckNodeName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q is not a Node's name: expected lower-case letters, digits, '-' and '.'", name)
	}
	return nil
}

// Node suggests similar names if there is no such Node.
func (a *APIServer) Node(ctx context.Context, name string) (*corev1.Node, error) {
	node, err := a.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		names, _ := a.Names(ctx, nodeResource)
		names = slices.DeleteFunc(names, func(other string) bool { return !strings.Contains(other, name) && !strings.Contains(name, other) })
		hint := ""
		if len(names) > 0 {
			hint = "\nsimilar names: " + phrase.Names(names)
		}
		return nil, fmt.Errorf("there is no Node %q at %s%s", name, a.Config.Host, hint)
	}
	if err != nil {
		return nil, a.Failed("reading the Node "+name, err)
	}
	return node, nil
}

// Nodes lists every Node by name, with only the addresses of its status.
func (a *APIServer) Nodes(ctx context.Context) ([]*corev1.Node, error) {
	var nodes []*corev1.Node
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := a.Client.CoreV1().Nodes().List(ctx, options)
		if err != nil {
			return nil, a.Failed("listing Nodes", err)
		}
		for _, node := range page.Items {
			nodes = append(nodes, &corev1.Node{ObjectMeta: node.ObjectMeta, Spec: node.Spec, Status: corev1.NodeStatus{Addresses: node.Status.Addresses}})
		}
		if options.Continue = page.Continue; options.Continue == "" {
			slices.SortFunc(nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
			return nodes, nil
		}
	}
}

// Names lists the objects of any resource, as NAME or NAMESPACE/NAME.
func (a *APIServer) Names(ctx context.Context, resource schema.GroupVersionResource) ([]string, error) {
	list, err := a.metadata.Resource(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	names := make([]string, len(list.Items))
	for i, item := range list.Items {
		names[i] = strings.TrimPrefix(item.Namespace+"/"+item.Name, "/")
	}
	return names, nil
}

// NodeRecord is what one Node remembers for an installation.
type NodeRecord struct {
	Node string
	plan.Record
}

// Records reads only the Nodes that have a seal.
func (i *Inspector) Records(ctx context.Context, instance string) ([]NodeRecord, error) {
	server, err := i.NodeServer(ctx)
	if err != nil {
		return nil, err
	}
	list, err := server.metadata.Resource(nodeResource).List(ctx, metav1.ListOptions{LabelSelector: plan.SealKey(instance).Name})
	if err != nil {
		return nil, server.Failed("listing Nodes", err)
	}
	records := make([]NodeRecord, len(list.Items))
	for i, item := range list.Items {
		records[i] = NodeRecord{item.Name, plan.ReadRecord(&corev1.Node{ObjectMeta: item.ObjectMeta}, instance, "").Record}
	}
	return records, nil
}

func (a *APIServer) eachPod(ctx context.Context, fieldSelector string, visit func(*corev1.Pod)) error {
	for options := (metav1.ListOptions{Limit: 2 * pageSize, FieldSelector: fieldSelector}); ; {
		page, err := a.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return a.Failed("listing Pods", err)
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return nil
		}
	}
}
