package integration

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
)

// node-problem-detector moves lastTransitionTime whenever a condition's message changes.
func TestForEndsThoughTheTimestampKeepsMoving(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Create(fixture.Node("n"))
	applyNodeRule(env, "faulty", "nodeSelector: {}, when: [{condition: {type: Faulty}, for: 3s}], cordon: true")
	env.StartSync()
	env.Settle()
	harness.Eventually(t, "the cordon", func() error {
		kubeletReports(t, env, "n", fixture.Condition("Faulty", corev1.ConditionTrue))
		return is.Cordoned(true)(env.Node("n"))
	})
}
