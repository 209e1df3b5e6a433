// Package evidence watches the Pods, Jobs and CSINodes of one cluster, each only
// while a rule needs it, and keeps no more of them than checks read.
package evidence

import (
	"context"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	storageclient "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

const byNode = "node"

// Watches are those that one set of rules needs. The set does not change: For makes the next.
type Watches struct {
	cluster source.Cluster
	// unusable is why there are no clients.
	unusable error
	clients  clients

	pods    running[spec.Query, *kube.Cache[*Pod]]
	jobs    running[spec.Query, *jobWatch]
	drivers running[struct{}, *kube.Cache[*CSINode]]
}

type clients struct {
	core    coreclient.PodsGetter
	batch   batchclient.JobsGetter
	storage storageclient.CSINodesGetter
}

func newClients(config *rest.Config) (c clients, err error) {
	config = kube.Protobuf(config)
	if c.core, err = coreclient.NewForConfig(config); err != nil {
		return c, err
	}
	if c.batch, err = batchclient.NewForConfig(config); err != nil {
		return c, err
	}
	c.storage, err = storageclient.NewForConfig(config)
	return c, err
}

// New watches nothing yet.
func New(cluster source.Cluster) *Watches {
	w := &Watches{cluster: cluster}
	w.clients, w.unusable = newClients(cluster.Config)
	return w
}

// For returns the watches that rules need, until ctx ends. It takes over those
// of w that still serve, and stops the rest.
func (w *Watches) For(ctx context.Context, rules []*spec.Rule) *Watches {
	if w.unusable != nil {
		return w
	}
	pods, jobs, drivers := map[spec.Query][]*spec.Rule{}, map[spec.Query][]*spec.Rule{}, map[struct{}][]*spec.Rule{}
	for _, rule := range rules {
		for _, test := range rule.Tests() {
			switch test := test.(type) {
			case spec.PodReady:
				pods[spec.Query(test)] = append(pods[spec.Query(test)], rule)
			case spec.JobSucceeded:
				jobs[spec.Query(test)] = append(jobs[spec.Query(test)], rule)
			case spec.CSIDriver:
				drivers[struct{}{}] = append(drivers[struct{}{}], rule)
			}
		}
	}
	return &Watches{
		cluster: w.cluster, clients: w.clients,
		pods:    w.pods.next(ctx, pods, w.watchPods),
		jobs:    w.jobs.next(ctx, jobs, w.watchJobs),
		drivers: w.drivers.next(ctx, drivers, w.watchCSINodes),
	}
}

// HasSynced reports whether every first read has succeeded or failed.
func (w *Watches) HasSynced() bool {
	return w.pods.settled() && w.jobs.settled() && w.drivers.settled()
}

type settler interface{ HasSynced() bool }

type running[K comparable, C settler] map[K]stoppable[C]

type stoppable[C settler] struct {
	cache   C
	stop    context.CancelFunc
	readers *readers
}

func (r running[K, C]) next(ctx context.Context, needed map[K][]*spec.Rule, start func(context.Context, K, *readers) C) running[K, C] {
	next := running[K, C]{}
	for key, rules := range needed {
		watch, have := r[key]
		if !have {
			watch.readers = &readers{}
		}
		watch.readers.Store(&rules)
		if !have {
			ctx, stop := context.WithCancel(ctx)
			watch.cache, watch.stop = start(ctx, key, watch.readers), stop
		}
		next[key] = watch
	}
	for key, watch := range r {
		if _, kept := next[key]; !kept {
			watch.stop()
		}
	}
	return next
}

func (r running[K, C]) settled() bool {
	for _, watch := range r {
		if !watch.cache.HasSynced() {
			return false
		}
	}
	return true
}

type lister[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// startCache has the API server do the selecting.
func startCache[L, Raw runtime.Object, T kube.Object](ctx context.Context, client lister[L], selector string, options kube.CacheOptions[Raw, T]) *kube.Cache[T] {
	options.List = func(ctx context.Context, list metav1.ListOptions) (runtime.Object, error) {
		list.LabelSelector = selector
		return client.List(ctx, list)
	}
	options.Watch = func(ctx context.Context, list metav1.ListOptions) (watch.Interface, error) {
		list.LabelSelector = selector
		return client.Watch(ctx, list)
	}
	return kube.StartCache(ctx, options)
}

// replanner skips the first read, at whose end every Node is planned.
func (w *Watches) replanner(rules *readers) func(initial bool, nodes ...string) {
	cluster := w.cluster
	return func(initial bool, nodes ...string) {
		for _, name := range nodes {
			if !initial && name != "" {
				node, _ := cluster.Nodes.Get(name)
				cluster.Replan.Node(name, rules.concerned(node), source.Urgent)
			}
		}
	}
}

// readers are the rules that share a watch. There is always one.
type readers struct{ atomic.Pointer[[]*spec.Rule] }

// concerned names the first rule that selects the Node, or else the first of all. The Node may be nil.
func (r *readers) concerned(node *corev1.Node) plan.SourceID {
	rules := *r.Load()
	for _, rule := range rules {
		if node != nil && rule.Nodes.Matches(labels.Set(node.Labels)) {
			return rule.ID
		}
	}
	return rules[0].ID
}

func indexed(node string) []string {
	if node == "" {
		return nil
	}
	return []string{node}
}
