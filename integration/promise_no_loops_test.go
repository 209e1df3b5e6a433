package integration

import (
	"fmt"
	"testing"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/pkg/api"
)

func TestALoopOfARuleAndAClaimIsDampedAndReported(t *testing.T) {
	t.Parallel()
	env, bot, _ := claimsEnv(t, "n")
	applyNodeRule(env, "echo", `nodeSelector: {matchLabels: {example.com/a: "1"}}, labels: {example.com/b: "1"}`)
	bot.set(claimFor("call", api.ClaimTarget{Selector: "!example.com/b"}, "example.com/a=1"))
	env.WaitReport("n", "Loop", "rule/echo", "claim call")

	// Each of these gives an undamped loop the time for many rounds, and must not wait for a damped one.
	const joins, mostWrites = 10, 40
	for i := range joins {
		name := fmt.Sprint("other-", i)
		env.Create(fixture.Machine(name, fixture.Labels{"node.cluster.x-k8s.io/pool": "a"}), nodeWithLabel(name, "example.com/b", "1", fixture.Uninitialized))
		env.WaitNode(name, is.Ungated())
	}
	if writes := len(env.Requests().Where(harness.NodeWrites("n"))); writes > mostWrites {
		t.Errorf("%d writes, want at most %d", writes, mostWrites)
	}
	joinedLate := fixture.Machine("n", fixture.Labels{"node.cluster.x-k8s.io/pool": "a"})
	env.Create(joinedLate)
	env.WaitNode("n", is.Labelled("node.cluster.x-k8s.io/pool", "a"))

	bot.release("call")
	env.WaitNode("n", is.NotLabelled("example.com/a"), is.NotLabelled("example.com/b"))
}
