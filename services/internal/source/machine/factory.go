// Package machine is the source that turns Cluster API Machines into what they
// want on their Nodes. match.go and translate.go decide; the rest reads.
package machine

import (
	"cmp"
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
	"github.com/labelsync/labelsync/services/internal/kube/dynamiccache"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

// maxLiveReads bounds the reads in flight when many Nodes drift at once.
const maxLiveReads = 16

// factory holds the caches, which all clusters share.
type factory struct {
	ctx      context.Context
	settings state.MachineSettings
	client   dynamic.Interface
	objects  *dynamiccache.Factory
	log      *slog.Logger
	clock    clock.PassiveClock
	// namespace limits the caches to that of LABELSYNC_MACHINE_CLUSTER, so that a Role is enough.
	namespace string
	liveReads chan struct{}
	edits     editRate

	// cachesReady is closed once the caches are assigned, as their callbacks use each other.
	cachesReady                        chan struct{}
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
		home, err := dynamiccache.NewFactory(options.Config)
		return ignoring{home}, err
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
	objects, err := dynamiccache.NewFactory(config)
	if err != nil {
		return nil, err
	}
	f := &factory{
		ctx: ctx, settings: s, client: client, objects: objects, log: options.Log, clock: options.Clock, namespace: domainOf(s.Cluster),
		liveReads: make(chan struct{}, maxLiveReads), cachesReady: make(chan struct{}),
		infrastructure: map[schema.GroupKind]*relatedCache{},
	}
	f.startCaches(filter)
	return f, nil
}

func coreVersions(*kube.CRD) []string { return []string{"v1beta2", "v1beta1"} }

func (f *factory) startCaches(filter keyFilter) {
	var texts packer
	trim := func(raw *unstructured.Unstructured) *machine { return trimMachine(raw, filter, &texts) }
	var run func(context.Context)
	f.machines, run = kube.NewCustomCache(f.client, kube.CustomOptions[*machine]{
		What: "Machines", Resource: schema.GroupResource{Group: group, Resource: "machines"}, Namespace: f.namespace,
		Versions: coreVersions, Trim: trim, Indexes: machineIndexes,
		OnChange: f.machineChanged, OnHealth: f.machineHealthChanged,
	})
	f.clusters = f.startRelated(schema.GroupKind{Group: group, Kind: "Cluster"}, coreVersions, func(cluster *related) {
		f.replanIndexed(byCluster, cluster)
		f.syncScopes()
	})
	if f.settings.Mode == state.MachinesSync {
		f.machineSets = f.startRelated(schema.GroupKind{Group: group, Kind: "MachineSet"}, coreVersions, func(set *related) { f.replanIndexed(byMachineSet, set) })
		f.deployments = f.startRelated(schema.GroupKind{Group: group, Kind: "MachineDeployment"}, coreVersions, f.deploymentChanged)
	}
	close(f.cachesReady)
	go run(f.ctx)
}

// Attach serves cluster.Name's Machines, or without a name those that the settings choose.
func (f *factory) Attach(ctx context.Context, cluster source.Cluster) source.Provider {
	p := &provider{factory: f, cluster: cluster, named: cmp.Or(cluster.Name, f.settings.Cluster), rereads: &rereads{
		read:  func(m *machine) (*machine, error) { return f.readLive(ctx, m) },
		done:  func(node string) { cluster.Replan.Node(node, anyMachine, source.Urgent) },
		clock: f.clock,
	}}
	f.mu.Lock()
	f.providers = append(f.providers, p)
	f.mu.Unlock()
	context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.providers = slices.DeleteFunc(slices.Clone(f.providers), func(other *provider) bool { return other == p })
	})
	p.syncScope()
	return p
}

// Management implements source.ManagementReader. A cluster that manages itself has one set of watches.
func (f *factory) Management(cluster source.Cluster) *dynamiccache.Factory {
	if cluster.Name == "" && f.settings.Kubeconfig == "" {
		return cluster.Workload
	}
	return f.objects
}

func (f *factory) attached() []*provider {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.providers
}

func (f *factory) hasSynced() bool {
	if !f.machines.HasSynced() || !f.clusters.HasSynced() {
		return false
	}
	if f.settings.Mode != state.MachinesSync {
		return true
	}
	f.mu.Lock()
	caches := slices.AppendSeq([]*relatedCache{f.machineSets, f.deployments}, maps.Values(f.infrastructure))
	f.mu.Unlock()
	return !slices.ContainsFunc(caches, func(c *relatedCache) bool { return !c.HasSynced() && c.inGrace() })
}

// machineChanged replans for any change, because expressions can read any field.
func (f *factory) machineChanged(before, after *machine, initial bool) {
	if after != nil && f.settings.Mode == state.MachinesSync {
		f.infrastructureOf(after) // so that it is read before the Node joins
	}
	if initial || before != nil && after != nil && before.ResourceVersion == after.ResourceVersion {
		return
	}
	f.replan(f.edits.urgency(before, after, f.clock.Now()), before, after)
	if before == nil || after == nil || before.cluster != after.cluster {
		f.syncScopes()
	}
}

func (f *factory) machineHealthChanged() {
	_, err := f.machines.CRD.Get()
	f.mu.Lock()
	switch {
	case errors.Is(err, kube.ErrCRDAbsent) && !f.crdAbsent:
		f.crdAbsent = true
		f.log.Info("Cluster API is not installed; Machines will be read once its CRD appears")
	case err == nil && f.crdAbsent:
		f.crdAbsent, f.installedAt = false, f.clock.Now()
		f.log.Info("the Machine CRD appeared")
	}
	f.mu.Unlock()
	f.replanAll()
}

// syncingAt reports whether there were Machines to sync when a Node joined.
func (f *factory) syncingAt(joined time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.crdAbsent && joined.After(f.installedAt)
}

func (f *factory) replanAll() {
	for _, p := range f.attached() {
		p.syncScope()
		p.cluster.Replan.All()
	}
}

func (f *factory) syncScopes() {
	for _, p := range f.attached() {
		p.syncScope()
	}
}

// replanIndexed replans the Nodes of the Machines that refer to object.
func (f *factory) replanIndexed(index string, object *related) {
	// When the cache recovers, every Node is replanned.
	cache, err := f.machines.Current()
	if err != nil {
		return
	}
	machines, urgency := cache.ByIndex(index, qualified(object.Namespace, object.Name)), source.Bulk
	if index == byInfrastructure && len(machines) == 1 {
		urgency = f.edits.urgency(nil, machines[0], f.clock.Now())
	}
	f.replan(urgency, machines...)
}

func (f *factory) replan(urgency source.Urgency, machines ...*machine) {
	for _, p := range f.attached() {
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

// ignoring is the Factory and Provider that reads nothing.
type ignoring struct{ home *dynamiccache.Factory }

// Management implements source.ManagementReader. Outside a fleet, the Machines could be in any cluster.
func (i ignoring) Management(cluster source.Cluster) *dynamiccache.Factory {
	if cluster.Name == "" {
		return nil
	}
	return i.home
}

func (ignoring) Attach(context.Context, source.Cluster) source.Provider { return ignoring{} }

func (ignoring) HasSynced() bool { return true }

func (ignoring) Evaluate(_ context.Context, subject source.Subject, findings *source.Findings) {
	a := translateWithoutCopying(state.MachinesIgnore, match{}, subject)
	a.addTo(findings, subject)
}
