package integration

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
)

func TestRulesFollowClusterLabels(t *testing.T) {
	t.Parallel()
	env := harness.NewFleet(t)
	prod := env.AddWorkload("default/prod", fixture.Labels{"stage": "prod"}, harness.NewCluster(t))
	test := env.AddWorkload("default/test", fixture.Labels{"stage": "test"}, harness.NewCluster(t))
	prod.Create(fixture.Node("n", istioTaint))
	test.Create(fixture.Node("n", istioTaint), agentPod("default", "cni", "n", corev1.ConditionTrue))
	nowhere := applyNodeRule(env, "nowhere", "nodeSelector: {}, labels: {example.com/nowhere: x}")
	applyNodeRule(env, "prod", "nodeSelector: {}, clusterSelector: {matchLabels: {stage: prod}}, labels: {example.com/prod: x}")
	one := applyNodeRule(env, "one", "nodeSelector: {}, clusterSelector: {}, pick: {count: 1}, labels: {example.com/one: x}")
	gate := applyNodeGate(env, "cni", "nodeSelector: {}, clusterSelector: {}, taint: {key: cni.istio.io/not-ready}, until: [{podReady: {namespace: default, selector: {}}}]")
	env.StartSync()

	test.WaitNode("n", is.NotTainted(istioTaint), is.NotLabelled("example.com/prod"), is.NotLabelled("example.com/nowhere"))
	prod.WaitNode("n", is.Labelled("example.com/prod", "x"), is.Tainted(istioTaint))
	waitRuleStatus(t, env, gate, "matched=2 waiting=1")
	waitRuleStatus(t, env, nowhere, "Ready=True Active matched=0")
	prod.WaitNode("n", is.Labelled("example.com/one", "x"))
	test.WaitNode("n", is.Labelled("example.com/one", "x"))
	waitRuleStatus(t, env, one, "picked=2 ")

	env.Edit(prod.Object, func() { prod.Object.Labels["stage"] = "test" })
	env.Edit(test.Object, func() { test.Object.Labels["stage"] = "prod" })
	prod.WaitNode("n", is.NotLabelled("example.com/prod"))
	test.WaitNode("n", is.Labelled("example.com/prod", "x"))
}
