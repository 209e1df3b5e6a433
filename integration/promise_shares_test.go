package integration

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/pkg/api"
)

func TestASenderThatFillsItsShareOfTheRecordStopsNoOtherSource(t *testing.T) {
	t.Parallel()
	env, bot, _ := claimsEnv(t)
	machine := joinTiered(env, "running", "1")
	for _, name := range []string{"a", "b"} {
		labels := claimFor(name, api.ClaimTarget{Selector: tierLabel})
		for i := range 500 {
			labels.Labels[fmt.Sprintf("example.com/%s%03d", name, i)] = strings.Repeat("v", 24)
		}
		bot.set(labels)
	}
	bot.waitState("b", api.ClaimConflict, "record")
	env.WaitReport("running", "InvalidEntry", "sender/bot", "64 KiB")

	retier(env, machine, "2", ourTaint)
	env.WaitNode("running", inTier("2"), is.Tainted(ourTaint))
	joinTiered(env, "joining", "1", ourTaint)
	env.WaitNode("joining", is.Ungated(), is.Tainted(ourTaint), is.Labelled("example.com/a000", strings.Repeat("v", 24)))
	if reports := env.Reports("running", "InvalidEntry"); len(reports) > 2 {
		t.Errorf("the overflow was reported %d times, want once by the plan and at most once by the claims", len(reports))
	}

	bot.release("a")
	bot.release("b")
	env.WaitNode("running", is.NotLabelled("example.com/a000"), is.NotLabelled("example.com/b000"), is.Tainted(ourTaint))
}

func TestHugeClaimsLeaveTheNodeWritable(t *testing.T) {
	t.Parallel()
	env, bot, _ := claimsEnv(t)
	machine := joinTiered(env, "n", "1", ourTaint)
	env.WaitNode("n", is.Tainted(ourTaint))
	selector := tierLabel
	for i := 0; len(selector) < 4000; i++ {
		selector += fmt.Sprintf(",!%s%d", strings.Repeat("x", 58), i)
	}
	const claims = 270
	for i := range claims {
		bot.set(claimFor(fmt.Sprintf("c%03d", i), api.ClaimTarget{Selector: selector}, fmt.Sprintf("example.com/l%d=v", i)))
	}
	bot.waitState(fmt.Sprint("c", claims-1), api.ClaimConflict, "")

	retier(env, machine, "2")
	env.WaitNode("n", inTier("2"), is.NotTainted(ourTaint))

	t.Log("a record of version 2 is written, read, restored and left behind")
	applyNodeRule(env, "big", fmt.Sprintf(`nodeSelector: {}, annotations: {example.com/a: %[1]s, example.com/b: %[1]s, example.com/c: %[1]s}`, strings.Repeat("a", 4000)))
	big := env.WaitNode("n", is.Annotated("example.com/c", strings.Repeat("a", 4000)))
	if seal := big.Labels[sealLabel]; !strings.HasPrefix(seal, "v2-") {
		t.Errorf("the seal is %s", seal)
	}
	env.EditNode("n", func(node *corev1.Node) { delete(node.Annotations, recordAnnotation) })
	env.WaitNode("n", is.Annotated(recordAnnotation, big.Annotations[recordAnnotation]))
}
