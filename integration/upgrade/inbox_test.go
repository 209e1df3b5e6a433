package upgrade_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/pkg/api"
)

func TestInboxPassesBetweenReleasedAndTodaysGateways(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released, today version) {
		i := newInstallation(t, harness.NewCluster(t), released)
		i.AllowNATSDenials = true // the release grants no right to send health messages
		i.useSenders(`senders: [{name: stuck}, {name: bot, cordon: true}]`)
		i.commands = today
		start := func(v version) *harness.Service {
			gateway := i.launch(v, install.Gateway)
			gateway.WaitReady()
			return gateway
		}
		publish := func(sender, eventType, name string) {
			t.Helper()
			event := fmt.Sprintf(`{"specversion":"1.0","id":%q,"source":"/test","type":%q,"data":{"name":%[1]q,"node":{"name":"n"},"cordon":true}}`, name, eventType)
			_, err := i.js.Publish(t.Context(), "labelsync.in."+sender, []byte(event))
			harness.Must(t, err)
		}
		stored := func(name string) { i.waitOutput("claim list", name) }
		waitInbox := func(want string) {
			t.Helper()
			harness.Eventually(t, "the inbox to hold "+want, func() error {
				stream, err := i.js.Stream(t.Context(), "labelsync-in")
				if err != nil {
					return err
				}
				if got := fmt.Sprint(stream.CachedInfo().State.Msgs, " events"); got != want {
					return fmt.Errorf("it holds %s", got)
				}
				return nil
			})
		}

		old := start(released)
		current := start(today)
		publish(sender, api.ClaimSetType, "side-by-side")
		stored("side-by-side")

		t.Log("an event that held up the released gateway holds up only its own sender once that is gone")
		publish("stuck", "needs-eventrules", "waiting")
		publish(sender, api.ClaimSetType, "behind-another")
		old.Stop()
		stored("behind-another")
		waitInbox("1 events")

		t.Log("after a rollback, the released gateway gets what was left")
		old = start(released)
		current.Stop()
		publish(sender, api.ClaimSetType, "rolled-back")
		old.WaitLog("event refused", "stuck")
		i.launch(released, install.Watcher)
		stored("rolled-back")
		old.WaitMetric(1, "labelsync_gateway_events_total", "sender=stuck", "result=unmatched")
		old.Stop()

		t.Log("what it handled is not handled again")
		current = start(today)
		waitInbox("0 events")
		if lines := current.LogLines("event refused"); len(lines) > 0 || current.Metric("labelsync_gateway_events_total") > 0 {
			t.Errorf("today's gateway handled an event again: %s", strings.Join(lines, "\n"))
		}
	})
}
