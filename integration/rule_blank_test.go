package integration

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/binaries"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

func TestBlankValueWidensAndDropsNothing(t *testing.T) {
	t.Parallel()
	const role, startup = "node-role.kubernetes.io/gpu", "example.com/startup:NoSchedule"
	path, err := binaries.Kubectl.Path(t.Context())
	harness.Must(t, err)
	env := harness.New(t)
	kubeconfig, cache := env.Kubeconfig(kube.Admin), t.TempDir()
	decode := func(manifest string) kube.Object {
		objects, err := kube.Decode(strings.NewReader(manifest))
		harness.Must(t, err)
		return objects[0]
	}
	kubectl := func(manifest string, args ...string) kube.Object {
		command := exec.CommandContext(t.Context(), path, append(args, "--kubeconfig", kubeconfig, "--cache-dir", cache, "-f", "-")...)
		command.Stdin = strings.NewReader(manifest)
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("kubectl %s: %v: %s", args, err, output)
		}
		return decode(manifest)
	}
	taints := func(name, selector string) string {
		return ruleManifest("NodeRule", name, "nodeSelector: {"+selector+"}, taints: [{key: "+name+", effect: NoSchedule}]")
	}
	gpu := fixture.Node("gpu")
	gpu.Labels[role] = ""
	env.Create(gpu, fixture.Node("other", startup))
	other := env.Node("other")
	env.StartSync()

	const blank, named = "matchLabels: {" + role + ": }", "spec.nodeSelector.matchLabels[" + role + "]: Invalid value: it is blank"
	posted := decode(taints("posted", blank))
	env.Create(posted)
	for _, rule := range []kube.Object{posted, kubectl(taints("applied", blank), "apply"), kubectl(taints("server-side", blank), "apply", "--server-side")} {
		waitRuleStatus(t, env, rule, "Ready=False InvalidSpec", named)
	}
	for _, verb := range []string{"create", "apply"} {
		waitRuleStatus(t, env, kubectl(taints(verb+"-none", "matchLabels: "), verb), "InvalidSpec", "would pick everything")
		waitRuleStatus(t, env, kubectl(ruleManifest("NodeRule", verb+"-entry", "nodeSelector: {}, labels: {a: }"), verb), "InvalidSpec", "spec.labels[a]")
		const blankObject = `nodeSelector: {}, cordon: true, when: [{object: {apiVersion: v1, kind: Pod, namespace: , name: , selector: , forEach: , match: , node: }}]`
		waitRuleStatus(t, env, kubectl(ruleManifest("NodeRule", verb+"-object", blankObject), verb), "InvalidSpec",
			"object.namespace:", "object.name:", "object.selector:", "object.forEach:", "object.match:", "object.node:")
		event := ruleManifest("EventRule", verb, `senders: [a], type: a, node: {name: data.node}, labels: {a: }`)
		waitRuleStatus(t, env, kubectl(event, verb), "Ready=False InvalidSpec", "spec.labels[a]")
		for field, stated := range map[string]string{"pick": "", "pick.topologyKey": "{count: 1, topologyKey: }"} {
			some := ruleManifest("NodeRule", verb+"-"+strings.ToLower(field), "nodeSelector: {}, cordon: true, pick: "+stated)
			waitRuleStatus(t, env, kubectl(some, verb), "InvalidSpec", "spec."+field+": Invalid value: it is blank")
		}
	}
	unfiltered := ruleManifest("EventRule", "unfiltered", `senders: [a], type: a, node: {name: data.node}, match: , cordon: true`)
	waitRuleStatus(t, env, kubectl(unfiltered, "apply"), "Ready=False InvalidSpec", "every item would match")
	waitRuleStatus(t, env, kubectl(ruleManifest("NodeGate", "gate", "nodeSelector: {"+blank+"}, taint: {key: example.com/startup}"), "apply"), "InvalidSpec", named)
	if result := env.Invoke(install.Invocation{Args: []string{"plan", "-f", "-"}, Stdin: strings.NewReader(taints("planned", blank))}); result.ExitCode != 1 || !strings.Contains(result.Stderr, named) {
		t.Errorf("plan gave %+v, want a failure that names the blank", result)
	}

	t.Log("quotes mend the rule, and an edit that takes them away again freezes it")
	kubectl(taints("applied", "matchLabels: {"+role+`: ""}`), "apply")
	tainted := env.WaitNode("gpu", is.Tainted("applied:NoSchedule"))
	waitRuleStatus(t, env, kubectl(taints("applied", blank), "apply"), "InvalidSpec", named)

	t.Log("so does removing the key, which changes only kubectl's annotation")
	mended := kubectl(ruleManifest("NodeRule", "apply-entry", "nodeSelector: {}, labels: {}"), "apply")
	waitRuleStatus(t, env, mended, "Ready=True")
	env.Settle()
	env.CheckUnchanged(tainted)
	env.CheckUnchanged(other)
}
