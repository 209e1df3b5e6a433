package upgrade_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
)

func TestAReleasedWatcherDoesNotMisreadAClaimByAddress(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released, today version) {
		i := newInstallation(t, harness.NewCluster(t), today)
		named, bystander := fixture.Node("named"), fixture.Node("bystander")
		named.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.21"}}
		i.Create(named, bystander)
		i.launch(released, install.Worker).WaitReady()
		i.gateways = append(i.gateways, i.launch(today, install.Gateway))
		i.start(mix{watcher: today, commands: today})
		i.gateways[0].WaitReady()
		i.send(event("claim.set", time.Now(), `{"name":"c","node":{"address":"192.0.2.21"},"cordon":true}`))
		cordoned := i.WaitNode("named", is.Cordoned(true))

		i.start(mix{watcher: released, commands: today})
		i.WaitReport("named", "SourceUnknown", "format 2")
		i.send(setEvent("bystander"))
		i.WaitNode("bystander", is.Labelled(claimed, "bystander"))
		i.CheckAlways(bystander, is.Cordoned(false))
		i.CheckUnchanged(cordoned)

		i.start(mix{watcher: today, commands: today})
		i.send(releaseEvent("c"))
		i.WaitNode("named", is.Cordoned(false))
	})
}
