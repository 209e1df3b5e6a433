package watcher

import (
	"strings"
	"testing"

	"github.com/labelsync/labelsync/services/internal/nats/work"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner"
	"github.com/labelsync/labelsync/services/internal/source"
)

func TestALostRaceDoesNotWaitForTheWinnersRest(t *testing.T) {
	withRig(t, func(g *rig) {
		large := plan.Source{ID: claimOf(greedy, "c"), State: plan.Active}
		large.Wants = []plan.Want{{Entry: plan.Entry{Key: plan.AnnotationKey("example.com/large"), Value: strings.Repeat("x", 56<<10)}}}
		cordon := plan.Source{ID: claimOf(polite, "c"), State: plan.Active, Wants: []plan.Want{{Entry: plan.Entry{Key: plan.CordonKey()}}}}
		g.edit("n", greedy, source.Urgent, func(gathered *planner.Gathered) { gathered.Input.Sources = []plan.Source{large} })
		winner := g.requirePublished("n")[0]
		g.edit("n", polite, source.Urgent, func(gathered *planner.Gathered) { gathered.Input.Sources = []plan.Source{large, cordon} })
		loser := g.requirePublished("n")[0]

		// A write that shows while the cordon is still being planned is charged to its own sender alone.
		g.locked(func() {
			gathered := g.nodes["n"]
			gathered.Input.Node = winner.wanted.After(winner.in)
			gathered.Input.Node.ResourceVersion = "2"
			g.nodes["n"] = gathered
		})
		g.r.queue.add("n", greedy, source.Resumed)
		g.requirePublished()

		g.answer(loser, work.Stale)
		g.requirePublished("n")
	})
}
