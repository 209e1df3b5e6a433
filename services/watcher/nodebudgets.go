package watcher

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/labelsync/labelsync/services/internal/state"
)

// maxPlaces keeps the places of all clusters to about 200 KiB of the state ConfigMap.
const maxPlaces = 8000

// placeStore implements nodebudget.Store for one cluster.
type placeStore struct {
	*term
	cluster string
}

func (s placeStore) Load(ctx context.Context) (state.Places, error) {
	return s.store.ReadPlaces(ctx, s.cluster)
}

func (s placeStore) Save(ctx context.Context, places state.Places) error {
	if !s.leading() {
		return errNotLeading
	}
	return s.store.WritePlaces(ctx, s.cluster, places)
}

// Limit gives each cluster of a fleet an equal share.
func (s placeStore) Limit() int {
	names, _ := s.clusters.names()
	return maxPlaces / max(len(names), 1)
}

// publishNodeBudgets stores what the next leader must know of the NodeBudgets, and brings their status up to date.
func (m *monitor) publishNodeBudgets(ctx context.Context) error {
	catalog := m.sources.NodeBudgets()
	names, listed := m.clusters.names()
	known, complete := catalog.Known()
	if !listed || !complete || !m.leading() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, summaryTimeout)
	defer cancel()
	err := m.state.PublishKnownBudgets(ctx, known, names)
	catalog.WriteStatuses(ctx, m.nodeBudgets, m.settings.Fleet.Enabled)
	return err
}

var nodeBudgetGauge = prometheus.NewDesc("labelsync_nodebudget_nodes", "Nodes that each NodeBudget counts as matched, active, unavailable or held.", []string{"budget", "state"}, nil)

// nodeBudgetMetrics shows the counts of the latest summary, summed over the clusters.
type nodeBudgetMetrics struct {
	latest atomic.Pointer[[]state.NodeBudget]
}

func (*nodeBudgetMetrics) Describe(out chan<- *prometheus.Desc) { out <- nodeBudgetGauge }

func (m *nodeBudgetMetrics) Collect(out chan<- prometheus.Metric) {
	type series struct{ budget, state string }
	totals := map[series]int{}
	for _, b := range *cmp.Or(m.latest.Load(), &[]state.NodeBudget{}) {
		for name, count := range map[string]int{"matched": b.Matched, "active": b.Active, "unavailable": b.Unavailable, "held": b.Held} {
			totals[series{b.Name, name}] += count
		}
	}
	for s, count := range totals {
		out <- prometheus.MustNewConstMetric(nodeBudgetGauge, prometheus.GaugeValue, float64(count), s.budget, s.state)
	}
}
