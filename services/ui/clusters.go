package ui

import (
	"cmp"
	"slices"

	"github.com/labelsync/labelsync/services/internal/inspect"
)

type clustersView struct {
	*page
	Clusters []inspect.ClusterStatus
}

func (clustersView) templateName() string { return "clusters.html" }

var worstFirst = []string{"error", "warning", "starting", "ok"}

// showClusters goes by the watcher's summary alone, so it reaches no workload cluster.
func showClusters(p *page) view {
	p.Title, p.Tab = "Clusters", "clusters"
	p.caveat(p.Status.Caveats...)
	clusters := slices.SortedStableFunc(slices.Values(p.Status.Clusters), func(a, b inspect.ClusterStatus) int {
		return cmp.Compare(slices.Index(worstFirst, a.Health), slices.Index(worstFirst, b.Health))
	})
	return &clustersView{page: p, Clusters: clusters}
}
