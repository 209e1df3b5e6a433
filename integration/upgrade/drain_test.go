package upgrade_test

import (
	"testing"
	"time"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
)

func TestReleasedServicesRefuseADrainAndReadANote(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released, today version) {
		i := newInstallation(t, harness.NewCluster(t), today)
		node, pod := fixture.Node("n"), fixture.Replica("n", "web", "web")
		i.Create(node, pod, fixture.Node("noted"), fixture.DisruptionBudget("web", "web", 0))
		harness.Must(t, i.Install.AllowDrains(t.Context(), install.Worker))
		old := i.launch(released, install.Worker)
		i.gateways = append(i.gateways, i.launch(today, install.Gateway))
		i.start(mix{watcher: today, commands: today})
		i.run("claim", "set", "repair", "--node", "n", "--drain")
		i.WaitReport("n", "WriteFailed", "upgrade the workers")
		i.CheckUnchanged(node)

		// A new worker begins the drain, and an old one turns its evictions down too.
		old.Stop()
		current := i.launch(today, install.Worker)
		i.WaitReport("n", "DrainWaiting", "PodDisruptionBudget")
		current.Stop()
		i.launch(released, install.Worker)
		i.WaitReport("n", "DrainBlocked", "upgrade the workers")
		draining := i.Node("n")

		i.start(mix{watcher: released, commands: today})
		i.WaitReport("n", "RecordTooNew")
		i.gateways[0].WaitReady()
		i.send(event("claim.set", time.Now(), `{"name":"c","node":{"name":"noted"},"cordon":true,"note":"OPS-7"}`))
		i.WaitNode("noted", is.Cordoned(true))
		i.CheckUnchanged(draining)
	})
}
