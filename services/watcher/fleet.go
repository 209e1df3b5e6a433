package watcher

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/kube/fleet"
	"github.com/labelsync/labelsync/services/internal/nats/work"
	"github.com/labelsync/labelsync/services/internal/ops/health"
)

const (
	sweepEvery   = 2 * time.Second
	sweepTimeout = 10 * time.Second
)

// clusterSet has every cluster of the term. One that has not been joined yet is nil.
type clusterSet struct {
	mu sync.Mutex
	// byName is nil until the Clusters have been listed.
	byName map[string]*cluster
	// uids are those of the Cluster objects whose claims NATS holds.
	uids map[string]types.UID
}

func (s *clusterSet) get(name string) *cluster {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byName[name]
}

// synced returns nil for a cluster whose Nodes have not been read yet.
func (s *clusterSet) synced(name string) *cluster {
	if c := s.get(name); c != nil && c.synced.Load() {
		return c
	}
	return nil
}

func (s *clusterSet) put(c *cluster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, listed := s.byName[c.name]; listed {
		s.byName[c.name] = c
	}
}

func (s *clusterSet) uid(name string) types.UID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.uids[name]
}

// setUID takes an empty UID for a cluster of which NATS holds nothing.
func (s *clusterSet) setUID(name string, uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.uids == nil {
		s.uids = map[string]types.UID{}
	}
	if s.uids[name] = uid; uid == "" {
		delete(s.uids, name)
	}
}

// setNames returns the clusters that are no longer among them.
func (s *clusterSet) setNames(names []string) (dropped []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := make(map[string]*cluster, len(names))
	for _, name := range names {
		next[name] = s.byName[name]
		delete(s.byName, name)
	}
	dropped = slices.Collect(maps.Keys(s.byName))
	s.byName = next
	return dropped
}

func (s *clusterSet) names() (names []string, listed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.byName)), s.byName != nil
}

// followClusters joins and drops clusters until ctx ends.
func (t *term) followClusters(ctx context.Context) {
	listing, sweeping := health.NewCheck(t.log, "listing Clusters"), health.NewCheck(t.log, "tidying up after a deleted Cluster")
	orphans := map[string]bool{}
	var sweptAt time.Time
	t.lister.Run(ctx, sweepEvery, func() {
		names, changes, err := t.lister.Refresh()
		if !kube.IsNotSynced(err) {
			listing.Set(err)
		}
		if err != nil {
			return
		}
		for _, name := range t.clusters.setNames(names) {
			orphans[name] = true
		}
		// Nothing that is known of a Cluster holds for another of its name.
		t.manager.Set(ctx, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(changes.Replaced, name) }))
		t.manager.Set(ctx, names)
		for _, name := range changes.Relabelled {
			if c := t.clusters.synced(name); c != nil {
				c.planner.ReplanAll()
			}
		}
		if t.settings.Fleet.Enabled && t.conn.Connected() == nil && time.Since(sweptAt) >= sweepEvery {
			if err := t.sweep(ctx, names, orphans); ctx.Err() == nil {
				sweeping.Set(err)
			}
			sweptAt = time.Now()
		}
	})
}

// sweep removes what NATS holds for deleted Clusters. The queue goes last,
// because it is how one that was deleted while no watcher ran is found.
func (t *term) sweep(ctx context.Context, current []string, orphans map[string]bool) error {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	queued, err := work.FleetClusters(ctx, t.conn)
	if err != nil {
		return err
	}
	for _, name := range queued {
		// A Cluster outside the namespaces may well exist, and be served again.
		if t.settings.Fleet.Covers(name) {
			orphans[name] = true
		}
	}
	for _, name := range current {
		delete(orphans, name)
	}
	for name := range orphans {
		if t.manager.Serves(name) || !t.leading() {
			continue
		}
		if err := t.deleteData(ctx, name, time.Time{}); err != nil {
			return err
		}
		if err := work.NewQueue(t.conn, name).Delete(ctx); err != nil {
			return err
		}
		t.lister.Forget(name)
		t.clusters.setUID(name, "")
		delete(orphans, name)
		t.log.Info("dropped a deleted Cluster", "cluster", name)
	}
	return nil
}

// deleteData deletes a Cluster's grants, and its claims from before a time. A zero time means all.
func (t *term) deleteData(ctx context.Context, name string, before time.Time) error {
	if !t.leading() {
		return errNotLeading
	}
	if err := t.sources.Forget(ctx, name, before); err != nil {
		return err
	}
	return t.grantStore(name, t.log).Delete(ctx)
}

// deletePredecessorData returns once NATS holds nothing of an earlier Cluster with the same name, or when ctx ends.
func (t *term) deletePredecessorData(ctx context.Context, c *cluster) error {
	object := t.lister.Object(c.name)
	return wait.PollUntilContextCancel(ctx, sweepEvery, true, func(ctx context.Context) (bool, error) {
		if c.name != fleet.Local && t.previousSummary.Load() == nil {
			return false, nil
		}
		if former := t.clusters.uid(c.name); former != "" && former != object.UID {
			ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
			defer cancel()
			// A creationTimestamp is rounded down to the second.
			if err := t.deleteData(ctx, c.name, object.CreationTimestamp.Add(time.Second)); err != nil {
				c.nodesHealth.Set(fmt.Errorf("the claims of an earlier Cluster of this name must be deleted first: %w", err))
				return false, nil
			}
			c.log.Info("dropped the claims of an earlier Cluster of this name")
		}
		t.clusters.setUID(c.name, object.UID)
		return true, nil
	})
}
