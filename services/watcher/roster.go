package watcher

import (
	"context"
	"errors"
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
	tidyEvery   = 2 * time.Second
	tidyTimeout = 10 * time.Second
)

// clusterSet has every cluster of the term. One that has not been joined yet is nil.
type clusterSet struct {
	mu     sync.Mutex
	byName map[string]*cluster
	// uids are those of the Cluster objects whose claims NATS holds.
	uids map[string]types.UID
	// listed means that the Clusters have been listed.
	listed bool
}

func (s *clusterSet) get(name string) *cluster {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byName[name]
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
	s.byName, s.listed = next, true
	return dropped
}

func (s *clusterSet) names() (names []string, listed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.byName)), s.listed
}

// followClusters joins and drops clusters until ctx ends.
func (t *term) followClusters(ctx context.Context) {
	listing, tidying := health.NewCheck(t.log, "listing Clusters"), health.NewCheck(t.log, "tidying up after a deleted Cluster")
	leftovers := map[string]bool{}
	var tidiedAt time.Time
	for ctx.Err() == nil {
		names, changes, err := t.lister.Refresh()
		if !kube.Pending(err) {
			listing.Set(err)
		}
		if err == nil {
			for _, name := range t.clusters.setNames(names) {
				leftovers[name] = true
			}
			// Nothing that is known of a Cluster holds for another of its name.
			t.manager.Set(ctx, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(changes.Replaced, name) }))
			t.manager.Set(ctx, names)
			t.replanAll(changes.Relabelled)
		}
		if err == nil && t.settings.Fleet.Enabled && t.conn.Connected() == nil && time.Since(tidiedAt) >= tidyEvery {
			if err := t.tidy(ctx, names, leftovers); ctx.Err() == nil {
				tidying.Set(err)
			}
			tidiedAt = time.Now()
		}
		select {
		case <-ctx.Done():
		case <-t.lister.Changed:
		case <-time.After(tidyEvery):
		}
	}
}

func (t *term) replanAll(clusters []string) {
	for _, name := range clusters {
		if c := t.clusters.get(name); c != nil && c.open.Load() {
			c.planner.ReplanAll()
		}
	}
}

// tidy removes what NATS holds for deleted Clusters. The queue goes last,
// because it is how one that was deleted while no watcher ran is found.
func (t *term) tidy(ctx context.Context, current []string, leftovers map[string]bool) error {
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	queued, err := work.FleetClusters(ctx, t.conn)
	if err != nil {
		return err
	}
	for _, name := range queued {
		// A Cluster outside the namespaces may well exist, and be served again.
		if t.settings.Fleet.Covers(name) {
			leftovers[name] = true
		}
	}
	for _, name := range current {
		delete(leftovers, name)
	}
	for name := range leftovers {
		if t.manager.Serves(name) || !t.elector.Leading() {
			continue
		}
		if err := t.forget(ctx, name, time.Time{}); err != nil {
			return err
		}
		if err := work.NewQueue(t.conn, name).Delete(ctx); err != nil {
			return err
		}
		t.lister.Forget(name)
		t.clusters.setUID(name, "")
		delete(leftovers, name)
		t.log.Info("dropped a deleted Cluster", "cluster", name)
	}
	return nil
}

// forget deletes a Cluster's grants, and its claims from before a time. A zero time means all.
func (t *term) forget(ctx context.Context, name string, before time.Time) error {
	if !t.elector.Leading() {
		return errors.New("no longer leading")
	}
	if err := t.sources.Forget(ctx, name, before); err != nil {
		return err
	}
	return t.grantStore(name, t.log).Delete(ctx)
}

// forgetPredecessor returns once NATS holds nothing of an earlier Cluster with the same name, or when ctx ends.
func (t *term) forgetPredecessor(ctx context.Context, c *cluster) error {
	object := t.lister.Object(c.name)
	return wait.PollUntilContextCancel(ctx, tidyEvery, true, func(ctx context.Context) (bool, error) {
		if c.name != fleet.Local && t.inherited.Load() == nil {
			return false, nil
		}
		if former := t.clusters.uid(c.name); former != "" && former != object.UID {
			ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
			defer cancel()
			// A creationTimestamp is rounded down to the second.
			if err := t.forget(ctx, c.name, object.CreationTimestamp.Add(time.Second)); err != nil {
				c.reading.Set(fmt.Errorf("the claims of an earlier Cluster of this name must be deleted first: %w", err))
				return false, nil
			}
			c.log.Info("dropped the claims of an earlier Cluster of this name")
		}
		t.clusters.setUID(c.name, object.UID)
		return true, nil
	})
}
