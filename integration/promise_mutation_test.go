package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/is"
)

const keepTaints = `[JSONPatch{op: 'add', path: '/spec/taints', value: oldObject.spec.taints}]`

func TestATaintThatAdmissionDropsIsReportedAndRetried(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	machine := joinTiered(env, "n", "1")
	watcher, _ := env.StartSync()
	env.WaitNode("n", inTier("1"))
	history := func(part string) string {
		var text string
		harness.Eventually(t, "history with "+part, func() error {
			if text = env.Run("history", "n", "-o", "json").Stdout; !strings.Contains(text, part) {
				return fmt.Errorf("got %s", text)
			}
			return nil
		})
		return text
	}

	lift := env.MutateNodeWrites(keepTaints)
	retier(env, machine, "second", ourTaint)
	checkReported(t, env, watcher, "n", "EntryRefused", "example.com/dedicated", "mutating admission")
	settled := env.WaitNode("n", inTier("second"), is.NotTainted(ourTaint), func(node *corev1.Node) error {
		if record := node.Annotations[recordAnnotation]; strings.Contains(record, `"value":"batch","owned":true`) {
			return fmt.Errorf("the record claims the taint: %s", record)
		}
		return nil
	})
	const tries = 4
	mark := env.MarkAudit()
	if sent := env.WaitRequestsSince(mark, harness.NodeWrites("n"), tries); sent[tries-1].Received.Sub(sent[0].Received) < 300*time.Millisecond {
		t.Errorf("the tries did not back off: %v", sent)
	}
	env.CheckUnchanged(settled)
	if text := history("second"); strings.Contains(text, "example.com/dedicated") {
		t.Errorf("history lists a taint that never landed: %s", text)
	}

	lift()
	env.WaitNode("n", is.Tainted(ourTaint))
	history("example.com/dedicated")
}
