package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/pkg/api"
)

func TestReleasedClaimDoesNotComeBackWithABackup(t *testing.T) {
	t.Parallel()
	const evict = "example.com/evict:NoExecute"
	env := harness.New(t)
	env.Create(fixture.Node("released"), fixture.Node("approved"), fixture.Node("standing"), fixture.Node("other"))
	admitClaimant(t, env, roomyBudget, "effects: [NoSchedule, NoExecute]")
	watcher, _ := env.StartSync()
	bot := startClaimant(t, env)
	bot.apply(claimOn("approved", "approved", claimedA))
	bot.apply(claimOn("released", "released", evict))
	bot.apply(claimOn("standing", "standing", claimedA))
	standing := env.Node("standing")
	restore, err := env.NATS.Snapshot()
	harness.Must(t, err)
	bot.release("approved")
	env.WaitNode("approved", is.NotTainted(claimedA))
	bot.release("released")
	released := env.WaitNode("released", is.NotTainted(evict))

	harness.Must(t, restore())
	harness.Must(t, env.NATS.Start(t.Context()))
	bot.waitState("released", api.ClaimHeld, "went backwards")
	env.WaitReport("released", "Held", "went backwards")
	harness.Eventually(t, "status to show it", func() error {
		if result := env.Run("status"); !strings.Contains(result.Stdout, "before the claim store went backwards") {
			return fmt.Errorf("it gave %+v", result)
		}
		return nil
	})

	// The same again with no watcher to see it, and with new events before one does.
	watcher.Stop()
	harness.Must(t, restore())
	harness.Must(t, env.NATS.Start(t.Context()))
	for range 10 {
		bot.set(claimOn("new", "other", claimedB))
	}
	env.Start(install.Watcher)
	env.WaitNode("other", is.Tainted(claimedB))
	bot.waitState("released", api.ClaimHeld, "went backwards")
	bot.waitState("standing", api.ClaimApplied, "")
	env.Settle()
	env.CheckUnchanged(released)
	env.CheckUnchanged(standing)

	bot.apply(claimOn("released", "released", evict))
	env.CheckNode("released", is.Tainted(evict))
	env.CheckNode("approved", is.NotTainted(claimedA))
	harness.Eventually(t, "the approval to be taken", func() error {
		if result := env.Run("approve", "sender/bot"); result.ExitCode != 0 {
			return fmt.Errorf("it gave %+v", result)
		}
		return nil
	})
	env.WaitNode("approved", is.Tainted(claimedA))
}
