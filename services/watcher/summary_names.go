package watcher

import (
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/state"
)

const (
	exampleNodes = 10
	// namesBytes is the part of the summary, for all clusters, in which reports name more Nodes than their examples.
	namesBytes = 128 << 10
)

// limitNames lets the reports name all their Nodes while there is room, so that a table of Nodes can show each one's waits.
// Commands can work most causes out themselves, so the rest need only examples.
func limitNames(clusters []state.ClusterSummary) {
	for _, cluster := range clusters {
		room := namesBytes / len(clusters)
		for i, report := range cluster.Reports {
			if health.OnlyWatcherKnows(report.Reason) {
				continue
			}
			named := min(len(report.Nodes), exampleNodes)
			for ; named < len(report.Nodes) && room > 0; named++ {
				room -= len(report.Nodes[named]) + len(`"",`)
			}
			cluster.Reports[i].Nodes = report.Nodes[:named]
		}
	}
}
