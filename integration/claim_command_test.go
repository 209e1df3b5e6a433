package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/pkg/api"
)

func TestClaimCommands(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Create(fixture.Node("a"), fixture.Node("b"))
	env.StartSync()
	run := func(line string, exitCode int, shown string) string {
		t.Helper()
		result := env.Run(append([]string{"claim"}, strings.Fields(line)...)...)
		if result.ExitCode != exitCode || !strings.Contains(result.Stdout+result.Stderr, shown) {
			t.Fatalf("claim %s gave %+v, want exit code %d and %q", line, result, exitCode, shown)
		}
		return result.Stdout
	}
	run("list", 0, "No claims")
	run("set patch --node a --cordon --taint example.com/a=x:NoSchedule --annotation example.com/why=a=b,c --ttl 2h --wait --timeout 2m", 0, "applied on 1 Node")
	env.CheckNode("a", is.Cordoned(true), is.Tainted("example.com/a=x:NoSchedule"), is.Annotated("example.com/why", "a=b,c"))
	run("set all --sender bot -l kubernetes.io/hostname --label example.com/b=1 --wait --timeout 2m", 0, "applied on 2 Nodes")
	run("set absent --sender bot --node c --cordon --wait --timeout 1s", 1, "still pending")

	run("set bad --node a --taint example.com/a:Never", 1, "taints[0].effect")
	run("set bad --node a --label kubernetes.io/hostname=x", 1, "reserved")
	run("set bad --node a", 1, "wants nothing")
	run("set bad --node a --cordon --sender a.>", 1, "--sender")
	run("release", 1, "--all")

	run("list", 0, "cordon,example.com/a:NoSchedule")
	var list api.ClaimList
	harness.Must(t, json.Unmarshal([]byte(run("list --sender operator -o json", 0, "")), &list))
	if len(list.Claims) != 1 || list.Claims[0].Name != "patch" || list.Claims[0].State != api.ClaimApplied || list.Claims[0].Expires.IsZero() {
		t.Errorf("the list is %+v", list)
	}

	run("release all", 0, "add --sender bot")
	run("release patch --wait --timeout 2m", 0, "released")
	env.CheckNode("a", is.Cordoned(false), is.Labelled("example.com/b", "1"))
	run("release --sender bot --all --wait --timeout 2m", 0, "absent")
	env.CheckNode("b", is.NotLabelled("example.com/b"))
	run("list", 0, "No claims")
}

func TestClaimsBelongToOneClusterOfAFleet(t *testing.T) {
	t.Parallel()
	env := harness.NewFleet(t)
	east, west := harness.NewCluster(t), harness.NewCluster(t)
	east.Create(fixture.Node("n"))
	west.Create(fixture.Node("n"))
	env.AddWorkload("default/east", nil, east)
	env.AddWorkload("default/west", nil, west)
	admitClaimant(t, env, roomyBudget, `clusters: ["default/*"]`)
	env.StartSync()
	bot := startClaimant(t, env)
	for cluster, taint := range map[string]string{"default/east": claimedA, "default/west": claimedB} {
		c := claimOn("same-name", "n", taint)
		c.Cluster = cluster
		bot.apply(c)
	}
	east.CheckNode("n", is.Tainted(claimedA), is.NotTainted(claimedB))
	west.CheckNode("n", is.Tainted(claimedB), is.NotTainted(claimedA))

	if result := env.Run("claim", "release", "same-name"); result.ExitCode != 1 || !strings.Contains(result.Stderr, "--cluster") {
		t.Errorf("a release without a cluster gave %+v", result)
	}

	env.Delete(fixture.Cluster("east"))
	js := env.JetStream()
	for _, name := range []string{claimsBucket, "labelsync-claim-states"} {
		bucket, err := js.KeyValue(t.Context(), name)
		harness.Must(t, err)
		harness.Eventually(t, "the deleted cluster's keys to leave "+name, func() error {
			keys, err := bucket.Keys(t.Context())
			// The checkpoint is the whole store's.
			keys = slices.DeleteFunc(keys, func(key string) bool { return key == "checkpoint" })
			if err == nil && !slices.Equal(keys, []string{"claim.bot.default/west.same-name"}) {
				return fmt.Errorf("it has %q", keys)
			}
			return err
		})
	}
}
