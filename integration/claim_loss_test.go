package integration

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/broker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/pkg/client"
)

const claimsBucket = "labelsync-claims"

func wipeNATS(t *testing.T, env *harness.Env) {
	t.Helper()
	harness.Must(t, env.NATS.Wipe())
	harness.Must(t, env.NATS.Start(t.Context()))
}

func TestClaimsOutliveAWipedNATS(t *testing.T) {
	t.Parallel()
	env, bot, watcher := claimsEnv(t, "n", "brief")
	bot.apply(claimOn("kept", "n", claimedA))
	bot.apply(claimOn("released", "n", claimedB))
	brief := claimOn("brief", "brief", "cordon")
	brief.TTL = "25s"
	bot.apply(brief)
	expires := bot.waitState("brief", api.ClaimApplied, "").Expires
	applied := env.Node("n")

	wipeNATS(t, env)
	old := time.Now().Add(-time.Hour)
	bot.checkDelivery(timedEvent(t, api.ClaimReleaseType, old, api.ClaimRelease{Name: "kept"}), api.Result{Stored: 1})
	bot.release("released")
	env.WaitNode("n", is.NotTainted(claimedB))

	// The same again without a reconnection, and then with a watcher that never saw the claims stored.
	harness.Must(t, env.JetStream().DeleteKeyValue(t.Context(), claimsBucket))
	bot.apply(claimOn("new", "n", "example.com/new=1"))
	watcher.Stop()
	env.Start(install.Watcher)
	env.Settle()
	env.CheckAlways(applied, is.Tainted(claimedA))
	env.EditNode("n", withoutTaint(claimedA))
	env.WaitNode("n", is.Tainted(claimedA))

	env.WaitNode("brief", is.Cordoned(false))
	if early := time.Until(expires); early > 0 {
		t.Errorf("the claim ended %v before its time", early)
	}
	bot.release("kept")
	env.WaitNode("n", is.NotTainted(claimedA))
}

func TestClaimExpiresAndIsRenewedAcrossRestarts(t *testing.T) {
	t.Parallel()
	env, bot, watcher := claimsEnv(t, "n")
	lasting := func(ttl string, c api.Claim) api.Claim {
		c.TTL = ttl
		return c
	}
	// The services' start must not use up the ttl.
	env.Settle()
	bot.apply(lasting("20s", claimOn("renewed", "n", claimedA)))
	bot.apply(lasting("20s", claimOn("expiring", "n", claimedB)))
	applied := env.Node("n")
	// The Node's record keeps the first expiry, which passes.
	watcher.Stop()
	bot.set(lasting("1h", claimOn("renewed", "n", claimedA)))
	harness.Eventually(t, "the claim to leave the list", func() error {
		claims, err := bot.List(t.Context(), client.Query{})
		if err == nil && len(claims) != 1 {
			return fmt.Errorf("it has %d", len(claims))
		}
		return err
	})
	env.NATS.Stop()
	env.Launch(install.Watcher)
	env.WaitReport("n", "SourceUnknown", "claims cannot be read")
	harness.Must(t, env.NATS.Start(t.Context()))
	env.WaitNode("n", is.NotTainted(claimedB))
	bot.waitState("renewed", api.ClaimApplied, "")
	env.CheckAlways(applied, is.Tainted(claimedA))

	bot.set(lasting("1s", claimOn("renewed", "n", claimedA)))
	env.WaitNode("n", is.NotTainted(claimedA))
}

func TestClaimOfALaterFormatIsUnknown(t *testing.T) {
	t.Parallel()
	env, bot, _ := claimsEnv(t, "n")
	bot.apply(claimOn("c", "n", claimedA))
	applied := env.Node("n")
	bucket, err := env.JetStream().KeyValue(t.Context(), claimsBucket)
	harness.Must(t, err)
	_, err = bucket.PutString(t.Context(), "claim.bot.=.c", `{"v":4,"value":"something else"}`)
	harness.Must(t, err)
	env.WaitReport("n", "SourceUnknown", "newer labelsync")
	bot.waitState("c", api.ClaimHeld, "newer labelsync")

	harness.Must(t, bucket.Delete(t.Context(), "claim.bot.=.c"))
	bot.apply(claimOn("mark", "n", "example.com/mark=1"))
	env.CheckAlways(applied, is.Tainted(claimedA))
}

func TestClaimsAreReplacedByAnInventory(t *testing.T) {
	t.Parallel()
	const size = 16
	env, bot, _ := claimsEnv(t, "n")
	slot := func(i int) string { return fmt.Sprint("example.com/slot-", i) }
	inventory := func(claims int, force bool) api.ClaimsReplace {
		replace := api.ClaimsReplace{Prefix: "rack.", Claims: []api.Claim{}, Force: force}
		for i := range claims {
			replace.Claims = append(replace.Claims, claimOn(fmt.Sprint("rack.", i), "n", slot(i)+"=full"))
		}
		return replace
	}
	replace := func(claims int, force bool) {
		t.Helper()
		_, err := bot.Replace(t.Context(), inventory(claims, force))
		harness.Must(t, err)
	}
	hasSlots := func(claims int) *corev1.Node {
		t.Helper()
		checks := []is.Check{is.Tainted(claimedA)}
		for i := range size {
			if checks = append(checks, is.NotLabelled(slot(i))); i < claims {
				checks[len(checks)-1] = is.Labelled(slot(i), "full")
			}
		}
		return env.WaitNode("n", checks...)
	}
	bot.apply(claimOn("unrelated", "n", claimedA))
	beforeAll := time.Now()
	replace(size, false)
	full := hasSlots(size)
	replace(size, false)
	_, err := bot.Replace(t.Context(), inventory(2, false))
	if refused, is := errors.AsType[*client.RefusedError](err); !is || refused.Status != http.StatusConflict {
		t.Errorf("an inventory that was cut short gave %v, want 409", err)
	}
	bot.checkDelivery(timedEvent(t, api.ClaimSetType, beforeAll, claimOn("rack.late", "n", claimedB)), api.Result{Stale: 1})
	bot.waitState("rack.0", api.ClaimApplied, "")
	env.Settle()
	env.CheckUnchanged(full)
	replace(size-1, false)
	hasSlots(size - 1)

	// Now only the Node knows the claims, so it is the watcher that guards them.
	wipeNATS(t, env)
	replace(size-2, false)
	guarded := hasSlots(size - 2)
	wipeNATS(t, env)
	replace(2, false)
	env.WaitReport("n", "Held", "12 of the 14", "force")
	env.Settle()
	env.CheckAlways(guarded, is.Labelled(slot(size-3), "full"))
	replace(2, true)
	hasSlots(2)
}

func TestClaimsOnThreeReplicas(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t)
	cluster.Create(fixture.Node("n"))
	env := harness.NewEnv(cluster, harness.StartNATS(t, broker.Config{Servers: 3}))
	env.Set("LABELSYNC_NATS_REPLICAS=3", "LABELSYNC_MACHINES=ignore")
	admitClaimant(t, env, roomyBudget)
	env.StartSync()
	bot := startClaimant(t, env)
	bot.apply(claimOn("c", "n", claimedA))
	applied := env.Node("n")

	env.NATS.Servers[0].Stop()
	bot.set(claimOn("c", "n", claimedA, claimedB))
	bot.waitState("c", api.ClaimApplied, "")
	env.CheckNode("n", is.Tainted(claimedB))
	env.CheckAlways(applied, is.Tainted(claimedA))
}
