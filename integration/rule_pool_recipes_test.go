package integration

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
)

func TestRuleRecipesForPools(t *testing.T) {
	t.Parallel()
	const startup, role, group = "example.com/unlabelled:NoSchedule", "node-role.kubernetes.io/", "eks.amazonaws.com/nodegroup"
	env := harness.New(t)
	env.Apply(ruleRecipe(t, "karpenter-pool"))
	roles := env.Apply(ruleRecipe(t, "pool-roles"))[0]
	env.StartSync()
	join := func(name, key, pool string, taints ...string) *corev1.Node {
		node := fixture.Node(name, taints...)
		node.Labels[key] = pool
		env.Create(node)
		return node
	}

	joined := join("karpenter", "karpenter.sh/nodepool", "batch", startup)
	join("eks", group, "web")
	join("gke", "cloud.google.com/gke-nodepool", "default-pool")
	impostor, plain := join("impostor", group, "control-plane"), join("plain", "example.com/pool", "web")
	entries := is.All(is.Labelled(role+"batch", ""), is.Tainted("example.com/batch=true:NoSchedule"))
	env.WaitNode("karpenter", entries, is.NotTainted(startup))
	env.CheckAlways(joined, is.Either(entries, is.Tainted(startup)))
	env.WaitNode("eks", is.Labelled(role+"web", ""))
	env.WaitNode("gke", is.Labelled(role+"default-pool", ""))

	t.Log("edits change the Nodes in place")
	env.Apply(strings.NewReplacer("research", "finance", "effect: NoSchedule", "effect: PreferNoSchedule").Replace(ruleRecipe(t, "karpenter-pool")))
	env.WaitNode("karpenter", is.Labelled("example.com/cost-centre", "finance"), is.Labelled("karpenter.sh/nodepool", "batch"),
		is.Tainted("example.com/batch=true:PreferNoSchedule"), is.NotTainted("example.com/batch=true:NoSchedule"))
	env.EditNode("eks", func(node *corev1.Node) { node.Labels[group] = "api" })
	env.WaitNode("eks", is.Labelled(role+"api", ""), is.NotLabelled(role+"web"))
	waitRuleStatus(t, env, roles, "Ready=True Active matched=5 waiting=0 held=0 conflicting=0 failing=0")
	env.Settle()
	env.CheckUnchanged(impostor)
	env.CheckUnchanged(plain)
}

func TestRuleRecipesOnANodesStatus(t *testing.T) {
	t.Parallel()
	const memory, old, unhealthy = "example.com/high-memory", "example.com/old-kubelet:PreferNoSchedule", "example.com/network-unhealthy:NoSchedule"
	env := harness.New(t)
	rules := env.Apply(ruleRecipe(t, "memory-and-version"))
	env.Apply(ruleRecipe(t, "until-healthy"))
	// As text, each of the first two sorts on the wrong side.
	for name, status := range map[string][2]string{"old": {"1056450812Ki", "v1.9.11+k3s1"}, "new": {"65843012Ki", "v1.34.0-eks-1a2b3c"}} {
		node := fixture.Node(name)
		node.Status.Capacity = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(status[0])}
		node.Status.NodeInfo.KubeletVersion = status[1]
		env.Create(node)
	}
	env.Create(fixture.Node("silent"))
	untouched := env.Node("new")
	watcher, _ := env.StartSync()
	env.WaitNode("old", is.Labelled(memory, "true"), is.Tainted(old))
	for _, rule := range rules {
		if status := waitRuleStatus(t, env, rule, "Ready=True Active matched=3 waiting=2"); strings.Contains(strings.Join(status.Warnings, " "), "as text") {
			t.Errorf("the recipe is warned of: %q", status.Warnings)
		}
	}
	asText := applyNodeRule(env, "as-text", `nodeSelector: {}, dryRun: true, when: [{expression: "node.status.nodeInfo.kubeletVersion < 'v1.34'"}], labels: {a: b}`)
	waitRuleStatus(t, env, asText, "compares a version as text")

	t.Log("Unknown adds no taint, and removes none, also after a restart")
	kubeletReports(t, env, "new", fixture.Condition("NetworkHealthy", corev1.ConditionUnknown))
	kubeletReports(t, env, "silent", fixture.Condition("NetworkHealthy", corev1.ConditionFalse))
	fenced := env.WaitNode("silent", is.Tainted(unhealthy))
	kubeletReports(t, env, "silent", fixture.Condition("NetworkHealthy", corev1.ConditionUnknown))
	watcher.Stop()
	env.Start(install.Watcher)
	env.Settle()
	env.CheckAlways(fenced, is.Tainted(unhealthy))
	env.CheckAlways(untouched, is.NotTainted(unhealthy), is.NotTainted(old), is.NotLabelled(memory))
	kubeletReports(t, env, "silent", fixture.Condition("NetworkHealthy", corev1.ConditionTrue))
	env.WaitNode("silent", is.NotTainted(unhealthy))
}
