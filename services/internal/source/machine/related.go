package machine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/kube/dynamiccache"
)

// firstReadGrace is how long a first sync waits for a cache that decides only one entry.
const firstReadGrace = 5 * time.Second

// relatedCache holds one kind of the objects that Machines refer to.
type relatedCache struct {
	*kube.CustomCache[*related]
	kind    string
	clock   clock.PassiveClock
	started time.Time
}

// startRelated calls changed for each object that comes, goes or changes a field that matters.
func (f *factory) startRelated(of schema.GroupKind, versions func(*kube.CRD) []string, changed func(*related)) *relatedCache {
	resource, _ := meta.UnsafeGuessKindToResource(of.WithVersion(""))
	cache, run := kube.NewCustomCache(f.client, kube.CustomOptions[*related]{
		What: of.Kind + "s", Resource: resource.GroupResource(), Namespace: f.namespace,
		Versions: versions, Trim: trimRelated,
		OnChange: func(before, after *related, initial bool) {
			if !initial && (before == nil || after == nil || before.relatedFields != after.relatedFields) {
				changed(cmp.Or(after, before))
			}
		},
		OnHealth: f.replanAll,
	})
	go func() {
		<-f.cachesReady
		run(f.ctx)
	}()
	return &relatedCache{CustomCache: cache, kind: of.Kind, clock: f.clock, started: f.clock.Now()}
}

func (c *relatedCache) inGrace() bool { return c.clock.Since(c.started) < firstReadGrace }

// get returns the object, or nil and the unknown fact that stands in for it.
// A missing object is no fault: owners and infrastructure go before their Machine does.
func (c *relatedCache) get(namespace, name string) (*related, fact) {
	cache, err := c.Current()
	if err != nil {
		pending := kube.IsNotSynced(err)
		return nil, fact{
			unknown: err.Error(),
			fault:   !pending && !errors.Is(err, kube.ErrCRDAbsent),
			pending: pending && c.inGrace(),
		}
	}
	object, found := cache.Get(namespace, name)
	if !found {
		return nil, fact{unknown: fmt.Sprintf("the %s %s does not exist", c.kind, qualified(namespace, name))}
	}
	return object, fact{}
}

func (f *factory) outdated(m *machine) fact {
	switch {
	case m.machineSet == "" && m.deployment == "":
		return fact{}
	case m.machineSet == "":
		return fact{unknown: "no MachineSet owns the Machine"}
	}
	set, unknown := f.machineSets.get(m.Namespace, m.machineSet)
	if set == nil {
		return unknown
	}
	name := cmp.Or(m.deployment, set.deployment)
	if name == "" {
		return fact{}
	}
	deployment, unknown := f.deployments.get(m.Namespace, name)
	if deployment == nil {
		return unknown
	}
	return lowerRevision(set, deployment)
}

func lowerRevision(set, deployment *related) fact {
	var revisions [2]int64
	for i, object := range []*related{set, deployment} {
		var err error
		if revisions[i], err = strconv.ParseInt(cmp.Or(object.revision, "0"), 10, 64); err != nil {
			return fact{fault: true, unknown: fmt.Sprintf("the annotation %s of %s is %.100q: expected a whole number",
				revisionAnnotation, qualified(object.Namespace, object.Name), object.revision)}
		}
	}
	return fact{holds: revisions[0] < revisions[1]}
}

func (f *factory) interruptible(m *machine) fact {
	cache := f.infrastructureOf(m)
	if cache == nil {
		return fact{}
	}
	object, unknown := cache.get(m.Namespace, m.infrastructureName)
	if object == nil {
		return unknown
	}
	return fact{holds: object.interruptible}
}

// infrastructureOf starts a cache on first use, as only Machines say which kinds there are.
func (f *factory) infrastructureOf(m *machine) *relatedCache {
	if m.infrastructureKind.Kind == "" || m.infrastructureName == "" {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	cache := f.infrastructure[m.infrastructureKind]
	if cache == nil {
		cache = f.startRelated(m.infrastructureKind, contractVersions, func(object *related) { f.replanIndexed(byInfrastructure, object) })
		f.infrastructure[m.infrastructureKind] = cache
	}
	return cache
}

// locateInfrastructure names the version that keeps Cluster API's contract. It returns zero if the Machine refers to nothing.
func (f *factory) locateInfrastructure(m *machine) (dynamiccache.Scope, error) {
	cache := f.infrastructureOf(m)
	if cache == nil {
		return dynamiccache.Scope{}, nil
	}
	version, err := cache.Version()
	return dynamiccache.Scope{Kind: m.infrastructureKind.WithVersion(version), Namespace: m.Namespace, Name: m.infrastructureName}, err
}

// contractVersions reads the labels in which a provider lists, oldest first,
// its versions that keep each Cluster API contract. Without them any version will do.
func contractVersions(crd *kube.CRD) []string {
	var versions []string
	for _, contract := range coreVersions(crd) {
		if listed := crd.Labels[group+"/"+contract]; listed != "" {
			kept := strings.Split(listed, "_")
			slices.Reverse(kept)
			versions = append(versions, kept...)
		}
	}
	return slices.Concat(versions, []string{crd.Storage}, crd.Served)
}

// deploymentChanged replans by MachineSet or label, as either may name the MachineDeployment.
func (f *factory) deploymentChanged(deployment *related) {
	f.replanIndexed(byDeployment, deployment)
	sets, err := f.machineSets.Current()
	if err != nil {
		return
	}
	for _, set := range sets.List() {
		if set.Namespace == deployment.Namespace && set.deployment == deployment.Name {
			f.replanIndexed(byMachineSet, set)
		}
	}
}
