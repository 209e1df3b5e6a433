// Package machine is the source that turns Cluster API Machines into what they
// want on their Nodes. match.go and translate.go decide; the rest reads.
package machine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

// maxLiveReads bounds the reads in flight when many Nodes drift at once.
const maxLiveReads = 16

// kind holds the caches, which all clusters share.
type kind struct {
	ctx      context.Context
	settings state.MachineSettings
	client   dynamic.Interface
	log      *slog.Logger
	clock    clock.PassiveClock
	// namespace limits the caches to that of LABELSYNC_MACHINE_CLUSTER, so that a Role is enough.
	namespace string
	liveReads chan struct{}
	edits     editRate

	// wired is closed once the caches are assigned, as their callbacks use each other.
	wired                              chan struct{}
	machines                           *kube.CustomCache[*machine]
	clusters, machineSets, deployments *relatedCache

	mu             sync.Mutex
	infrastructure map[schema.GroupKind]*relatedCache
	providers      []*provider
	crdAbsent      bool
	// installedAt is when the Machine CRD appeared, or zero if it was there at the start.
	installedAt time.Time
}

// Start reads Machines in the background until ctx ends. They are in the cluster of
// options.Config, unless s names another.
func Start(ctx context.Context, options source.Options, s state.MachineSettings) (source.Factory, error) {
	if s.Mode == state.MachinesIgnore {
		return ignoring{}, nil
	}
	filter, err := newKeyFilter(s)
	if err != nil {
		return nil, err
	}
	config := options.Config
	if s.Kubeconfig != "" {
		if config, err = kube.LoadConfig(s.Kubeconfig); err != nil {
			return nil, settings.Invalid("LABELSYNC_MACHINE_KUBECONFIG", s.Kubeconfig, fmt.Sprintf("a usable kubeconfig (%v)", err))
		}
	}
	// Reading v1beta1 would log its deprecation with every request.
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("making a client for Machines: %w", err)
	}
	k := &kind{
		ctx: ctx, settings: s, client: client, log: options.Log, clock: options.Clock, namespace: domainOf(s.Cluster),
		liveReads: make(chan struct{}, maxLiveReads), wired: make(chan struct{}),
		infrastructure: map[schema.GroupKind]*relatedCache{},
	}
	k.startCaches(filter)
	return k, nil
}

func coreVersions(*kube.CRD) []string { return []string{"v1beta2", "v1beta1"} }

func (k *kind) startCaches(filter keyFilter) {
	var texts packer
	trim := func(raw *unstructured.Unstructured) *machine { return trimMachine(raw, filter, &texts) }
	var run func(context.Context)
	k.machines, run = kube.NewCustomCache(k.client, kube.CustomOptions[*machine]{
		What: "Machines", Resource: schema.GroupResource{Group: group, Resource: "machines"}, Namespace: k.namespace,
		Versions: coreVersions, Trim: trim, Indexes: machineIndexes,
		OnChange: k.machineChanged, OnHealth: k.machineHealthChanged,
	})
	k.clusters = k.startRelated(schema.GroupKind{Group: group, Kind: "Cluster"}, coreVersions, func(cluster *related) {
		k.replanIndexed(byCluster, cluster)
		k.reviewScopes()
	})
	if k.settings.Mode == state.MachinesSync {
		k.machineSets = k.startRelated(schema.GroupKind{Group: group, Kind: "MachineSet"}, coreVersions, func(set *related) { k.replanIndexed(byMachineSet, set) })
		k.deployments = k.startRelated(schema.GroupKind{Group: group, Kind: "MachineDeployment"}, coreVersions, k.deploymentChanged)
	}
	close(k.wired)
	go run(k.ctx)
}

// Attach serves cluster.Name's Machines, or without a name those that the settings choose.
func (k *kind) Attach(ctx context.Context, cluster source.Cluster) source.Provider {
	p := newProvider(ctx, k, cluster)
	k.mu.Lock()
	k.providers = append(k.providers, p)
	k.mu.Unlock()
	context.AfterFunc(ctx, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.providers = slices.DeleteFunc(slices.Clone(k.providers), func(other *provider) bool { return other == p })
	})
	p.reviewScope()
	return p
}

func (k *kind) attached() []*provider {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.providers
}

func (k *kind) settled() bool {
	if !k.machines.HasSynced() || !k.clusters.HasSynced() {
		return false
	}
	if k.settings.Mode != state.MachinesSync {
		return true
	}
	k.mu.Lock()
	caches := slices.AppendSeq([]*relatedCache{k.machineSets, k.deployments}, maps.Values(k.infrastructure))
	k.mu.Unlock()
	return !slices.ContainsFunc(caches, func(c *relatedCache) bool { return !c.HasSynced() && c.inGrace() })
}

// machineChanged replans for any change, because expressions can read any field.
func (k *kind) machineChanged(before, after *machine, initial bool) {
	if after != nil && k.settings.Mode == state.MachinesSync {
		k.infrastructureOf(after) // so that it is read before the Node joins
	}
	if initial || before != nil && after != nil && before.ResourceVersion == after.ResourceVersion {
		return
	}
	k.replan(k.edits.urgency(before, after, k.clock.Now()), before, after)
	if before == nil || after == nil || before.cluster != after.cluster {
		k.reviewScopes()
	}
}

func (k *kind) machineHealthChanged() {
	_, err := k.machines.CRD.Get()
	k.mu.Lock()
	switch {
	case errors.Is(err, kube.ErrCRDAbsent) && !k.crdAbsent:
		k.crdAbsent = true
		k.log.Info("Cluster API is not installed; Machines will be read once its CRD appears")
	case err == nil && k.crdAbsent:
		k.crdAbsent, k.installedAt = false, k.clock.Now()
		k.log.Info("the Machine CRD appeared")
	}
	k.mu.Unlock()
	k.replanAll()
}

// syncingAt reports whether there were Machines to sync when a Node joined.
func (k *kind) syncingAt(joined time.Time) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return !k.crdAbsent && joined.After(k.installedAt)
}

func (k *kind) replanAll() {
	for _, p := range k.attached() {
		p.reviewScope()
		p.cluster.Replan.All()
	}
}

func (k *kind) reviewScopes() {
	for _, p := range k.attached() {
		p.reviewScope()
	}
}

// replanIndexed replans the Nodes of the Machines that refer to object.
func (k *kind) replanIndexed(index string, object *related) {
	// When the cache recovers, every Node is replanned.
	cache, err := k.machines.Current()
	if err != nil {
		return
	}
	machines, urgency := cache.ByIndex(index, qualified(object.Namespace, object.Name)), source.Bulk
	if index == byInfrastructure && len(machines) == 1 {
		urgency = k.edits.urgency(nil, machines[0], k.clock.Now())
	}
	k.replan(urgency, machines...)
}

func (k *kind) replan(urgency source.Urgency, machines ...*machine) {
	for _, p := range k.attached() {
		for _, m := range machines {
			if m == nil || m.providerID == "" || p.named != "" && p.named != m.cluster {
				continue
			}
			for _, node := range p.cluster.Nodes.WithProviderID(m.providerID) {
				p.cluster.Replan.Node(node.Name, anyMachine, urgency)
			}
		}
	}
}

// ignoring is the Kind and Provider that reads nothing.
type ignoring struct{}

func (ignoring) Attach(context.Context, source.Cluster) source.Provider { return ignoring{} }

func (ignoring) HasSynced() bool { return true }

func (ignoring) Evaluate(_ context.Context, subject source.Subject, findings *source.Findings) {
	a := translateUnsynced(state.MachinesIgnore, match{}, subject)
	a.addTo(findings, subject)
}
