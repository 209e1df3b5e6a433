package integration

import (
	"fmt"
	"testing"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/pkg/api"
)

func TestCordonLandsBesideTenThousandSelectorClaims(t *testing.T) {
	t.Parallel()
	var nodes []string
	for i := range 10 {
		nodes = append(nodes, fmt.Sprint("n", i))
	}
	env, bot, _ := claimsEnv(t, nodes...)
	var inventory api.ClaimsReplace
	for i := range 10_000 {
		inventory.Claims = append(inventory.Claims,
			claimFor(fmt.Sprintf("c%04d", i), api.ClaimTarget{Selector: "kubernetes.io/hostname"}, fmt.Sprintf("example.com/l%04d=1", i)))
	}
	_, err := bot.Replace(t.Context(), inventory)
	harness.Must(t, err)
	env.WaitNode("n0", is.Labelled("example.com/l0000", "1"))

	if result := env.Run("claim", "set", "stop", "--node", "n0", "--cordon", "--wait"); result.ExitCode != 0 {
		t.Fatalf("another sender's cordon gave %+v", result)
	}
	env.CheckNode("n0", is.Cordoned(true))
	if status := bot.waitState("c9999", api.ClaimConflict, "more claims"); status.Nodes != len(nodes) {
		t.Errorf("a claim that was left out counts %d Nodes, want %d", status.Nodes, len(nodes))
	}
	env.WaitReport("n0", "InvalidEntry", "more claims")
}
