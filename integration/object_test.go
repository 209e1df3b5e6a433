package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// configMapCheck reads the ConfigMaps in the namespace "objects" whose label `use` has that value.
func configMapCheck(use, more string) string {
	return fmt.Sprintf("object: {apiVersion: v1, kind: ConfigMap, namespace: objects, selector: {matchLabels: {use: %s}}, %s}", use, more)
}

func TestObjectCheck(t *testing.T) {
	t.Parallel()
	const owner, unowned, byName = "node-restriction.kubernetes.io/owner", "example.com/unowned:NoSchedule", "node: {name: object.data.node}"
	env := harness.New(t)
	cli := terminal{t, env}
	harness.Must(t, env.Plane.EnsureNamespace(t.Context(), "objects"))
	create := func(name, use string, data map[string]string) *corev1.ConfigMap {
		object := configMap("objects", name, fixture.Labels{"use": use}, data)
		env.Create(object)
		return object
	}
	env.Create(fixture.DualStack(fixture.Node("a")), fixture.Node("b"), fixture.Node("c"))
	var owners []*corev1.ConfigMap
	for _, node := range []string{"a", "b", "c"} {
		owners = append(owners, create("owner-"+node, "owner", map[string]string{"node": node, "team": "red"}))
	}
	create("switch", "port", map[string]string{"peer": "192.0.2.10:9100", "port": "7"})
	rule := applyNodeRule(env, "owner", "nodeSelector: {}, when: [{"+configMapCheck("owner", byName)+"}], labelsFrom: {"+owner+": object.data.team}")
	applyNodeRule(env, "unowned", "nodeSelector: {}, when: [{not: true, "+configMapCheck("owner", byName)+"}], taints: [{key: example.com/unowned, effect: NoSchedule}]")
	applyNodeRule(env, "teams", "nodeSelector: {}, when: [{"+configMapCheck("owner", byName)+`}], labelsFrom: {teams: "objects.map(object, object.data.team).join('.')"}`)
	byAddress := applyNodeRule(env, "port", "nodeSelector: {}, when: [{"+configMapCheck("port", "node: {address: object.data.peer}")+"}], labelsFrom: {node-restriction.kubernetes.io/port: object.data.port}")
	first := env.Node("a")
	watcher, _ := env.StartSync()

	t.Log("without the right the check is unknown, and doctor prints the ClusterRole that mends it")
	env.WaitReport("a", "SourceUnknown", "rule/unowned", "configmaps is forbidden")
	watcher.WaitMetric(1, "labelsync_problems", "reason=EvaluationFailed", "source=rule/owner")
	cli.until([]string{"doctor"}, "the watcher may not list and watch configmaps, as needed for rule/owner", `labelsync.io/aggregate-to-watcher: "true"`)
	printed := env.Run("doctor", "--watcher-user", env.User(install.Watcher)).Stdout
	env.Apply(printed[strings.Index(printed, "\n---\n"):strings.LastIndex(printed, "\n\n")])
	env.Grant(install.Watcher, withAggregated(t, env, install.Rights(install.Watcher)))
	env.WaitNode("a", is.Labelled(owner, "red"), is.Labelled("teams", "red"), is.Labelled("node-restriction.kubernetes.io/port", "7"))

	t.Log("a mistake in a negated check taints no Node, though an object is skipped; a kind that is not read shows, though no Node needs it")
	mistyped := applyNodeRule(env, "mistyped", "nodeSelector: {}, when: [{not: true, "+configMapCheck("owner", `match: "object.data.node != 'c'", node: {name: object.data.nod}`)+"}], taints: [{key: example.com/mistyped, effect: NoSchedule}]")
	hidden := applyNodeRule(env, "hidden", "nodeSelector: {}, when: [{condition: {type: Faulty}}, {object: {apiVersion: v1, kind: ConfigMop}}], cordon: true")
	env.WaitReport("a", "SourceUnknown", "rule/mistyped", "no such key: nod")
	waitRuleStatus(t, env, hidden, "Ready=False EvaluationFailed", "ConfigMop")
	env.Delete(mistyped)
	env.Delete(hidden)

	t.Log("two objects are a conflict for a rule that reads one, and a list for a rule that reads all")
	second := create("another", "owner", map[string]string{"node": "a", "team": "blue"})
	env.WaitReport("a", "Conflict", "rule/owner", "objects/another and objects/owner-a both point to the Node")
	env.WaitNode("a", is.Labelled("teams", "blue.red"), is.Labelled(owner, "red"))
	env.Delete(second)
	env.WaitNode("a", is.Labelled("teams", "red"))

	t.Log("a Node that reports another's address gains nothing, and the rule is warned of addresses")
	_, err := env.ClientFor(kube.Kubelet("c")).CoreV1().Nodes().PatchStatus(t.Context(), "c", []byte(`{"status":{"addresses":[{"type":"InternalIP","address":"192.0.2.10"}]}}`))
	harness.Must(t, err)
	env.WaitReport("c", "Conflict", "rule/port", "the Node a also has the address")
	if warnings := waitRuleStatus(t, env, byAddress, "Ready=True").Warnings; !slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(w, "a kubelet can write: its addresses") }) {
		t.Errorf("the warnings are %q", warnings)
	}

	t.Log("an object that fails while labelsync is stopped keeps its Node's entries, and one that is deleted does not")
	kept := env.WaitNode("b", is.Labelled(owner, "red"))
	watcher.Stop()
	env.Edit(owners[1], func() { delete(owners[1].Data, "node") })
	env.Delete(owners[2])
	mark := env.MarkAudit()
	env.Start(install.Watcher)
	env.WaitNode("c", is.NotLabelled(owner), is.Tainted(unowned), is.NotLabelled("node-restriction.kubernetes.io/port"))
	env.WaitReport("b", "SourceUnknown", "ConfigMap objects/owner-b: node.name: no such key: node")
	cli.run(0, "explain", "b").shows("ConfigMap objects/owner-b")
	env.Settle()
	env.CheckUnchanged(kept)
	watches := slices.DeleteFunc(env.RequestsSince(mark).Where(kube.Match{User: env.User(install.Watcher), Verb: "watch", Resource: "configmaps"}), func(r kube.Request) bool { return r.Name != "" })
	if len(watches) != 1 {
		t.Errorf("four rules on one kind made %d watches", len(watches))
	}
	env.Delete(owners[1])
	env.WaitNode("b", is.NotLabelled(owner), is.Tainted(unowned))

	t.Log("a rule that reads too much, and one whose expression costs too much, stop no other on the same kind")
	for i := range 33 {
		create(fmt.Sprint("bulky-", i), "bulky", map[string]string{"text": strings.Repeat("x", 1<<20-100)})
	}
	bulky := applyNodeRule(env, "bulky", "nodeSelector: {}, when: [{"+configMapCheck("bulky", `match: "object.data.text == ''"`)+"}], labels: {bulky: x}")
	costly := applyNodeRule(env, "costly", "nodeSelector: {}, when: [{"+configMapCheck("owner", `match: "lists.range(1000).all(a, lists.range(1000).all(b, a + b >= 0))"`)+"}], labels: {costly: x}")
	waitRuleStatus(t, env, bulky, "EvaluationFailed", "over the limit of 32 MiB")
	waitRuleStatus(t, env, costly, "EvaluationFailed", "cost limit")
	env.Edit(owners[0], func() { owners[0].Data["team"] = "green" })
	env.WaitNode("a", is.Labelled(owner, "green"), is.NotLabelled("bulky"), is.NotLabelled("costly"))
	waitRuleStatus(t, env, rule, "Ready=True Active matched=3 waiting=2")
	env.CheckAlways(first, is.NotTainted(unowned), is.NotTainted("example.com/mistyped:NoSchedule"))
}

func TestObjectsInAFleet(t *testing.T) {
	t.Parallel()
	const everywhere = "clusterSelector: {}, nodeSelector: {}, "
	env := harness.NewFleet(t)
	workload := env.AddWorkload("red/main", nil, harness.NewCluster(t))
	harness.Must(t, env.Plane.EnsureNamespace(t.Context(), "blue"))
	reads := func(group string, resources ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: []string{"list", "watch"}}
	}
	rights := install.FleetRights(install.Watcher)
	rights.Cluster = append(rights.Cluster, reads("", "configmaps", "namespaces"))
	env.Grant(install.Watcher, rights)

	site := func(namespace, name, cluster, value string) *corev1.ConfigMap {
		return configMap(namespace, name, fixture.Labels{"use": "site"}, map[string]string{"cluster": cluster, "site": value})
	}
	env.Create(site("red", "ours", "main", "north"), site("red", "sibling", "edge", "south"), site("blue", "tenant", "main", "west"))
	env.Edit(workload.Object, func() { workload.Object.Annotations = map[string]string{"sites": "main", "owner": "ops"} })
	workload.Create(fixture.Node("n"), agentPod("default", "cni", "n", corev1.ConditionTrue))
	applyNodeRule(env, "site", everywhere+`labelsFrom: {site: object.data.site}, when: [{object: {apiVersion: v1, kind: ConfigMap, readFrom: Management,
  selector: {matchLabels: {use: site}}, match: "object.data.cluster == cluster.metadata.annotations.sites"}}]`)
	applyNodeRule(env, "owner", everywhere+"labelsFrom: {owner: cluster.metadata.annotations.owner, cluster: cluster.metadata.name}")
	applyNodeRule(env, "agent", everywhere+"labelsFrom: {agent: object.metadata.name}, when: [{object: {apiVersion: v1, kind: Pod, namespace: default, node: {name: object.spec.nodeName}}}]")
	applyNodeRule(env, "foreign", everywhere+"labels: {foreign: x}, when: [{object: {apiVersion: v1, kind: ConfigMap, namespace: blue, readFrom: Management}}]")
	applyNodeRule(env, "global", everywhere+"labels: {global: x}, when: [{object: {apiVersion: v1, kind: Namespace, readFrom: Management}}]")
	terminal{t, env}.pipe(2, ruleYAML("other", everywhere+"labels: {x: z}"), "plan", "--cluster", "red/main", "-f", "-").shows("site=north", "owner=ops", "agent=cni-n")
	env.StartSync()

	workload.WaitNode("n", is.Labelled("site", "north"), is.Labelled("owner", "ops"), is.Labelled("cluster", "main"), is.Labelled("agent", "cni-n"))
	workload.WaitReport("n", "SourceUnknown", "rule/foreign", "can read only its own namespace")
	workload.WaitReport("n", "SourceUnknown", "rule/global", "is cluster-scoped")
	env.Edit(workload.Object, func() { workload.Object.Annotations["owner"] = "dev" })
	workload.WaitNode("n", is.Labelled("owner", "dev"))
	env.Edit(workload.Object, func() { workload.Object.Annotations["sites"] = "edge" })
	workload.WaitNode("n", is.Labelled("site", "south"), is.NotLabelled("foreign"), is.NotLabelled("global"))
}
