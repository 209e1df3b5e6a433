package state

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
)

const (
	nodeBudgetsKey = "nodebudgets.json"
	placesSuffix   = "places.json"
)

// KnownBudget is a NodeBudget as it was last valid, so that one which is broken or cannot be read goes on holding what it covered.
type KnownBudget struct {
	Name string                  `json:"name"`
	Spec v1alpha1.NodeBudgetSpec `json:"spec"`
}

// Places are what one cluster's Nodes cannot tell of each NodeBudget's counts.
type Places map[string]BudgetPlaces

// BudgetPlaces are those of one NodeBudget.
type BudgetPlaces struct {
	// Scope is the selector and topologyKey by which the places were given.
	Scope   string                  `json:"scope"`
	Domains map[string]DomainPlaces `json:"domains"`
}

// DomainPlaces name each Node by a digest of its UID.
type DomainPlaces struct {
	Active []string `json:"active,omitempty"`
	// Admitted Nodes are about to be active: a write may be under way.
	Admitted []string `json:"admitted,omitempty"`
	// Began is the Unix time of each change that counts against the rate, or zero while its write may be under way.
	Began map[string]int64 `json:"began,omitempty"`
}

// NodeBudget is the state of one NodeBudget in one cluster.
type NodeBudget struct {
	Name string `json:"name"`
	// Limits is as people read them, such as "maxNodes 2, haltAbove 25%".
	Limits      string `json:"limits"`
	Matched     int    `json:"matched"`
	Active      int    `json:"active"`
	Unavailable int    `json:"unavailable"`
	Held        int    `json:"held"`
	// ActiveNodes is sorted, and may be cut short.
	ActiveNodes []string  `json:"activeNodes,omitempty"`
	NextWindow  time.Time `json:"nextWindow,omitzero"`
	// WindowCloses is set while a window is open.
	WindowCloses time.Time `json:"windowCloses,omitzero"`
	// Error says why it holds all that it covers.
	Error string `json:"error,omitempty"`
}

// placesKey is "places.json", or "NAMESPACE_NAME.places.json" in a fleet.
func placesKey(cluster string) string {
	return strings.TrimPrefix(strings.Replace(cluster, "/", "_", 1)+"."+placesSuffix, ".")
}

func decodePlaces(data map[string]string) (byCluster map[string]Places, err error) {
	for key := range data {
		token, isPlaces := strings.CutSuffix(key, placesSuffix)
		if !isPlaces {
			continue
		}
		if byCluster == nil {
			byCluster = map[string]Places{}
		}
		if byCluster[strings.Replace(strings.TrimSuffix(token, "."), "_", "/", 1)], err = decode[Places](data, key); err != nil {
			return nil, err
		}
	}
	return byCluster, nil
}

// ReadPlaces asks the API server, as a cache may lack the last write.
func (s *Store) ReadPlaces(ctx context.Context, cluster string) (Places, error) {
	stored, err := s.get(ctx)
	if err != nil {
		return nil, err
	}
	return decode[Places](stored.Data, placesKey(cluster))
}

// WritePlaces replaces those of one cluster.
func (s *Store) WritePlaces(ctx context.Context, cluster string, places Places) error {
	text, err := encode(places)
	if err != nil {
		return err
	}
	return s.publish(ctx, map[string]*string{placesKey(cluster): &text})
}

// KnownBudgets returns those that a watcher last published.
func (f *Follower) KnownBudgets() ([]KnownBudget, error) {
	return decode[[]KnownBudget](f.data(), nodeBudgetsKey)
}

// PublishKnownBudgets stores them if they differ from those stored. It drops the places of any other cluster, and all with the last budget.
func (f *Follower) PublishKnownBudgets(ctx context.Context, known []KnownBudget, clusters []string) error {
	stored, patch := f.data(), map[string]*string{}
	for key := range stored {
		served := slices.ContainsFunc(clusters, func(cluster string) bool { return key == placesKey(cluster) })
		if strings.HasSuffix(key, placesSuffix) && (!served || len(known) == 0) || key == nodeBudgetsKey && len(known) == 0 {
			patch[key] = nil
		}
	}
	text, err := encode(known)
	if err == nil && len(known) > 0 && text != stored[nodeBudgetsKey] {
		patch[nodeBudgetsKey] = &text
	}
	if err != nil || len(patch) == 0 {
		return err
	}
	return f.publish(ctx, patch)
}
