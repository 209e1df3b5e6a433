package upgrade_test

import (
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/pkg/client"
)

const drainTaint = "example.com/drain:NoExecute"

// unfinishedNodes are those on which storeUnfinished leaves a write to be made.
var unfinishedNodes = []string{"expiring", "queued", "granted-last"}

// storeUnfinished stops the workers and gateways, and leaves work for the next ones:
// a claim that expires, an event that waits in NATS, and a grant with a hold behind it.
func storeUnfinished(i *installation) func() {
	// The held Node's name sorts first, so it would get the room of a grant that was forgotten.
	const held, granted = "drain-first", "granted-last"
	i.Create(fixture.Node("expiring"), fixture.Node("queued"), fixture.Node(held), fixture.Node(granted))
	i.applyCR("NodeRule", "drain", "nodeSelector: {matchLabels: {drain: now}}, budget: {evict: 1}, taints: [{key: example.com/drain, effect: NoExecute}]")
	i.Settle()
	harness.Eventually(i.t, "the short claim to be on its Node", func() error {
		// On a busy machine it can expire before it is written.
		if _, err := i.client().Get(i.t.Context(), "expiring", client.Query{}); errors.As(err, new(*client.RefusedError)) {
			i.send(setEvent("expiring", `"ttl":"5s"`))
		}
		return is.Labelled(claimed, "expiring")(i.Node("expiring"))
	})
	i.stopReaders()

	i.publish(setEvent("queued"))
	drain := func(node *corev1.Node) { node.Labels["drain"] = "now" }
	i.EditNode(granted, drain)
	harness.Eventually(i.t, "the granted write to be queued", func() error {
		queue, err := i.js.Stream(i.t.Context(), "labelsync-work")
		if err == nil {
			_, err = queue.GetLastMsgForSubject(i.t.Context(), "labelsync.work.local."+granted)
		}
		return err
	})
	waiting := i.EditNode(held, drain)
	i.WaitReport(held, "Held")
	return func() {
		i.publish(releaseEvent("queued"))
		i.WaitNode("queued", is.NotLabelled(claimed))

		i.waitOutput("status -o json", "rule/drain", held)
		i.CheckAlways(waiting, is.NotTainted(drainTaint))
		i.run("approve", "rule/drain")
		i.WaitNode(held, is.Tainted(drainTaint))
	}
}

// waitFinished returns once the work that storeUnfinished left is done. It shows
// that the watcher has read the claims, the rules and the grants.
func (i *installation) waitFinished() {
	i.t.Helper()
	i.WaitNode("queued", is.Labelled(claimed, "queued"))
	i.WaitNode("expiring", is.NotLabelled(claimed))
	i.WaitNode("granted-last", is.Tainted(drainTaint))
}
