package inspect

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/labelsync/labelsync/services/internal/kube"
)

// reconnectAfter is how often a Cluster that cannot be read has its kubeconfig read again, which may have been renewed.
const reconnectAfter = 30 * time.Second

// followedNodes keeps the facts of one cluster's Nodes current.
type followedNodes struct {
	*kube.Cache[*nodeFacts]
	server   *APIServer
	instance string
	started  time.Time
	stop     context.CancelFunc
}

// readNodes lists the Nodes for a single question, and follows them for an Inspector that resyncs.
func (i *Inspector) readNodes(ctx context.Context, instance string) (nodes []*nodeFacts, caveats []string, err error) {
	if i.options.ResyncPeriod == 0 {
		server, err := i.NodeServer(ctx)
		if err != nil {
			return nil, nil, err
		}
		defer i.options.OnProgress("Reading Nodes")()
		nodes, err = server.listFacts(ctx, instance)
		return nodes, nil, err
	}
	followed, err := i.followNodes(ctx, instance)
	if err != nil {
		return nil, nil, err
	}
	err = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, openTimeout, true, func(context.Context) (bool, error) { return followed.HasSynced(), nil })
	if err != nil {
		return nil, nil, followed.server.Failed("listing Nodes", err)
	}
	nodes, err = followed.List(), followed.Err()
	switch {
	case err == nil:
		return nodes, nil, nil
	case len(nodes) == 0:
		return nil, nil, fmt.Errorf("the Nodes at %s cannot be read: %w", followed.server.Config.Host, err)
	}
	return nodes, []string{"the Nodes are shown as they were last read: " + err.Error()}, nil
}

// listFacts reads each page's records while the next page is on its way.
func (a *APIServer) listFacts(ctx context.Context, instance string) ([]*nodeFacts, error) {
	var pages [][]*nodeFacts
	var reading sync.WaitGroup
	defer reading.Wait()
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := a.Client.CoreV1().Nodes().List(ctx, options)
		if err != nil {
			return nil, a.Failed("listing Nodes", err)
		}
		facts := make([]*nodeFacts, len(page.Items))
		pages = append(pages, facts)
		reading.Go(func() {
			for n := range page.Items {
				facts[n] = factsOf(&page.Items[n], instance)
			}
		})
		if options.Continue = page.Continue; options.Continue == "" {
			reading.Wait()
			return slices.Concat(pages...), nil
		}
	}
}

func (i *Inspector) followNodes(ctx context.Context, instance string) (*followedNodes, error) {
	i.nodesMu.Lock()
	defer i.nodesMu.Unlock()
	former := i.nodes
	if former != nil && former.instance == instance {
		if i.options.Cluster == "" || !former.HasSynced() || former.Err() == nil || time.Since(former.started) < reconnectAfter {
			return former, nil
		}
	}
	server, err := i.NodeServer(ctx)
	if err != nil {
		return nil, err
	}
	client, err := corev1client.NewForConfig(kube.Protobuf(server.Config))
	if err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}
	if former != nil {
		former.stop()
	}
	following, stop := context.WithCancel(i.ctx)
	list, watch := kube.ListWatch(client.Nodes(), metav1.ListOptions{})
	i.nodes = &followedNodes{server: server, instance: instance, started: time.Now(), stop: stop}
	i.nodes.Cache = kube.StartCache(following, kube.CacheOptions[*corev1.Node, *nodeFacts]{
		What: "Nodes", Example: &corev1.Node{}, List: list, Watch: watch, Trim: func(node *corev1.Node) *nodeFacts { return factsOf(node, instance) },
	})
	return i.nodes, nil
}
