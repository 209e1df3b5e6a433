package machine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/kube/dynamiccache"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

// provider serves the Nodes of one cluster.
type provider struct {
	factory *factory
	cluster source.Cluster
	// named is the Cluster whose Machines count, or empty for the only one.
	named   string
	rereads *rereads

	mu        sync.Mutex
	lastScope string
}

func (p *provider) HasSynced() bool { return p.factory.hasSynced() }

func (p *provider) Evaluate(_ context.Context, subject source.Subject, findings *source.Findings) {
	if subject.Peek {
		// A re-read ends after this call, and the caller peeks again for its result.
		subject.State = p.cluster.States.Get(subject.Node.Name)
	}
	scope, err := p.scope()
	found := p.find(subject, scope, err)
	if findings.Machine = found.facts(); found.result == matched {
		findings.Machine.Infrastructure = func() (dynamiccache.Scope, error) { return p.factory.locateInfrastructure(found.machine) }
	}

	var a answer
	switch {
	case p.factory.settings.Mode != state.MachinesSync:
		a = translateWithoutCopying(p.factory.settings.Mode, found, subject)
	case found.result != matched:
		a = translateMiss(found, subject)
	default:
		facts := relatedFacts{
			clusterPaused:      scope.paused,
			outdated:           p.factory.outdated(found.machine),
			interruptible:      p.factory.interruptible(found.machine),
			joinedWhileSyncing: p.factory.syncingAt(subject.JoinedAt),
		}
		if facts.pending() {
			findings.RecheckAt(anyMachine, subject.Now.Add(time.Second))
		}
		a = translate(found.machine, facts, subject)
	}
	findings.RecheckAt(anyMachine, p.rereads.confirm(&a, found.machine, subject))
	a.addTo(findings, subject)
}

func (p *provider) find(subject source.Subject, scope scope, err error) match {
	node := subject.Node
	switch {
	case errors.Is(err, kube.ErrCRDAbsent) && node.Spec.ProviderID != "":
		return match{reason: err.Error()}
	case errors.Is(err, kube.ErrCRDAbsent):
		return match{reason: noProviderID}
	case kube.IsNotSynced(err):
		return match{result: notSynced, reason: "Machines have not been read yet"}
	case err != nil:
		return match{result: syncFailed, reason: err.Error()}
	case node.Spec.ProviderID == "":
		return match{reason: noProviderID}
	}
	id := node.Spec.ProviderID
	machines := p.rereads.freshest(subject.State, scope.machines.ByIndex(byProviderID, strings.ToLower(id)))
	machines = slices.DeleteFunc(machines, func(m *machine) bool { return m.cluster != scope.cluster || !strings.EqualFold(m.providerID, id) })
	found := matchMachine(node, scope.cluster, machines, p.cluster.Nodes.WithProviderID(id))
	found.paused = found.paused || scope.paused
	return found
}

// scope is the Cluster whose Machines count.
type scope struct {
	machines *kube.Cache[*machine]
	// cluster is empty while there is neither a Cluster nor a Machine.
	cluster string
	paused  bool
}

// scope returns kube.ErrCRDAbsent if there can be no Machines, and any other error if they are unknown.
func (p *provider) scope() (scope, error) {
	f := p.factory
	if f.namespace != "" && domainOf(p.named) != f.namespace {
		return scope{}, fmt.Errorf("LABELSYNC_MACHINE_CLUSTER limits Machines to the namespace %s: unset it to serve the Cluster %s", f.namespace, p.named)
	}
	machines, err := f.machines.Current()
	if err != nil {
		return scope{}, err
	}
	clusters, err := f.clusters.Current()
	if err != nil && !errors.Is(err, kube.ErrCRDAbsent) {
		return scope{}, err
	}
	result := scope{machines: machines, cluster: p.named}
	if result.cluster == "" {
		if result.cluster, err = onlyCluster(clusterNames(clusters, machines)); err != nil {
			return scope{}, err
		}
	}
	if clusters != nil {
		namespace, name, _ := strings.Cut(result.cluster, "/")
		cluster, found := clusters.Get(namespace, name)
		result.paused = found && cluster.paused
	}
	return result, nil
}

// clusterNames falls back on what the Machines say where there is no Cluster object.
func clusterNames(clusters *kube.Cache[*related], machines *kube.Cache[*machine]) []string {
	var names []string
	if clusters != nil {
		for _, cluster := range clusters.List() {
			names = append(names, qualified(cluster.Namespace, cluster.Name))
		}
	}
	if len(names) == 0 {
		return machines.IndexValues(byCluster)
	}
	return names
}

func onlyCluster(names []string) (string, error) {
	switch len(names) {
	case 0:
		return "", nil
	case 1:
		return names[0], nil
	}
	slices.Sort(names)
	return "", fmt.Errorf("there are several Clusters, such as %s and %s: set LABELSYNC_MACHINE_CLUSTER to the NAMESPACE/NAME of this one", names[0], names[1])
}

// syncScope replans every Node when another Cluster, or none, comes to count.
func (p *provider) syncScope() {
	p.mu.Lock()
	defer p.mu.Unlock()
	scope, err := p.scope()
	current := fmt.Sprint(scope.cluster, err)
	if current == p.lastScope {
		return
	}
	p.lastScope = current
	p.cluster.Replan.All()
	// A fault is reported on the Nodes that could have a Machine. With none, it would go unsaid.
	hasProviderID := func(node *corev1.Node) bool { return node.Spec.ProviderID != "" }
	if err != nil && !kube.IsNotSynced(err) && !errors.Is(err, kube.ErrCRDAbsent) && !slices.ContainsFunc(p.cluster.Nodes.List(), hasProviderID) {
		p.factory.log.Warn("Machines are unknown", "cause", err)
	}
}
