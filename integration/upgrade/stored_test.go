package upgrade_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/pkg/client"
)

// store has an installation store one kind of thing, on Nodes of its own. The function
// that it returns shows, after a change of versions, that the thing still works.
type store func(i *installation) (use func())

// atRest are the things that need no further write. History is last, to hold the others' changes.
var atRest = []store{
	storeMachine, storeJobResult, storeGate, storeLiveClaim, storeWaitingClaim, storeEndedClaim,
	storeInventory, storeClaimByHand, storeEventRule, storeOverride, storePause, storeHistory,
}

func (i *installation) storeAll(things ...store) (use func()) {
	var uses []func()
	for _, thing := range things {
		uses = append(uses, thing(i))
	}
	return func() {
		for _, use := range uses {
			use()
		}
	}
}

// selecting is the selector of a rule for one Node.
func selecting(node string) string {
	return "nodeSelector: {matchLabels: {kubernetes.io/hostname: " + node + "}}, "
}

func storeMachine(i *installation) func() {
	const tier, note = "node.cluster.x-k8s.io/tier", "node.cluster.x-k8s.io/note"
	const always, once = "example.com/dedicated=batch:NoSchedule", "example.com/once:NoSchedule"
	machine := fixture.Machine("machine", fixture.Labels{tier: "gold"}, always)
	machine.Annotations = map[string]string{note: "kept"}
	machine.Spec.Taints = append(machine.Spec.Taints, fixture.OnInitialization(once))
	i.Create(machine, fixture.GatedNode("machine"))
	i.WaitNode("machine", is.Ungated(), is.Labelled(tier, "gold"), is.Annotated(note, "kept"), is.Tainted(always), is.Tainted(once))
	lifted := i.EditNode("machine", func(node *corev1.Node) { node.Spec.Taints = []corev1.Taint{fixture.Taint(always)} })
	return func() {
		i.Edit(machine, func() {
			machine.Labels[tier], machine.Annotations = "silver", nil
			machine.Spec.Taints = machine.Spec.Taints[1:]
		})
		i.WaitNode("machine", is.Labelled(tier, "silver"), is.NotAnnotated(note), is.NotTainted(always))
		i.CheckAlways(lifted, is.NotTainted(once))
	}
}

// succeededJob has the labels that system-upgrade-controller gives its Jobs.
func succeededJob(namespace, node, version string, ago time.Duration) *batchv1.Job {
	at := metav1.NewTime(time.Now().Add(-ago))
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "patch-" + version, Labels: map[string]string{
			"upgrade.cattle.io/plan": "os", "upgrade.cattle.io/node": node, "upgrade.cattle.io/version": version,
		}},
		Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			NodeName: node, RestartPolicy: corev1.RestartPolicyNever,
			Containers: []corev1.Container{{Name: "patch", Image: "registry.example.com/patch"}},
		}}},
		Status: batchv1.JobStatus{StartTime: &at, CompletionTime: &at},
	}
	for _, kind := range []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete} {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: at})
	}
	return job
}

func storeJobResult(i *installation) func() {
	const level, spec = "example.com/level", `when: [{jobSucceeded: {namespace: default, selector: {}}}],
  labelsFrom: {example.com/level: "job.metadata.labels['upgrade.cattle.io/version']%s"}`
	i.Create(fixture.Node("patched"))
	i.applyCR("NodeRule", "patched", selecting("patched")+fmt.Sprintf(spec, ""))
	job := succeededJob("default", "patched", "v1", time.Hour)
	i.Create(job)
	i.WaitNode("patched", is.Labelled(level, "v1"))
	i.Delete(job)
	return func() {
		// Only the record still knows the Job that this expression reads.
		i.applyCR("NodeRule", "patched", selecting("patched")+fmt.Sprintf(spec, " + '-kept'"))
		i.WaitNode("patched", is.Labelled(level, "v1-kept"))
		i.Create(succeededJob("default", "patched", "v2", 0))
		i.WaitNode("patched", is.Labelled(level, "v2-kept"))
	}
}

func (i *installation) setCondition(name string, kind corev1.NodeConditionType, status corev1.ConditionStatus) {
	i.t.Helper()
	node, condition := i.Node(name), fixture.Condition(kind, status)
	condition.LastTransitionTime.Time = time.Now().Add(-time.Hour)
	i.EditStatus(node, func() { node.Status.Conditions = append(node.Status.Conditions, condition) })
}

func storeGate(i *installation) func() {
	const startup = "example.com/starting:NoSchedule"
	i.Create(fixture.Node("gated", startup))
	i.applyCR("NodeGate", "started", selecting("gated")+"taint: {key: example.com/starting}, until: [{condition: {type: Started}}]")
	i.WaitReport("gated", "GateWaiting")
	return func() {
		i.CheckNode("gated", is.Tainted(startup))
		i.setCondition("gated", "Started", corev1.ConditionTrue)
		i.WaitNode("gated", is.NotTainted(startup))
	}
}

func (i *installation) waitClaim(name string, state api.ClaimState) (status api.ClaimStatus) {
	i.t.Helper()
	harness.Eventually(i.t, fmt.Sprintf("claim %s to be %s", name, state), func() (err error) {
		if status, err = i.client().Get(i.t.Context(), name, client.Query{}); err == nil && status.State != state {
			return fmt.Errorf("it is %s: %s", status.State, status.Reason)
		}
		return err
	})
	return status
}

func (i *installation) checkSend(event string, want api.Result) {
	i.t.Helper()
	if got := i.send(event); got != want {
		i.t.Errorf("the gateway answered %v, want %v, to %s", got, want, event)
	}
}

func storeLiveClaim(i *installation) func() {
	const taint, note = "example.com/repair=disk:NoSchedule", "example.com/ticket"
	i.Create(fixture.Node("live"))
	set := setEvent("live", `"ttl":"24h","cordon":true,"annotations":{"example.com/ticket":"7"}`,
		`"taints":[{"key":"example.com/repair","value":"disk","effect":"NoSchedule"}]`)
	i.send(set)
	whole := is.All(is.Labelled(claimed, "live"), is.Annotated(note, "7"), is.Tainted(taint), is.Cordoned(true))
	i.WaitNode("live", whole)
	before := i.waitClaim("live", api.ClaimApplied)
	return func() {
		if diff := cmp.Diff(before, i.waitClaim("live", api.ClaimApplied)); diff != "" {
			i.t.Errorf("the live claim reads differently (-before +after):\n%s", diff)
		}
		i.checkSend(set, api.Result{Duplicate: 1})
		i.EditNode("live", func(node *corev1.Node) { delete(node.Labels, claimed) })
		i.WaitNode("live", whole)
		i.checkSend(releaseEvent("live"), api.Result{Stored: 1})
		i.WaitNode("live", is.NotLabelled(claimed), is.NotAnnotated(note), is.NotTainted(taint), is.Cordoned(false))
	}
}

func storeWaitingClaim(i *installation) func() {
	i.send(setEvent("late"))
	i.waitClaim("late", api.ClaimPending)
	return func() {
		i.Create(fixture.Node("late"))
		i.WaitNode("late", is.Labelled(claimed, "late"))
		i.waitClaim("late", api.ClaimApplied)
	}
}

func storeEndedClaim(i *installation) func() {
	i.Create(fixture.Node("ended"))
	i.send(setEvent("ended"))
	i.WaitNode("ended", is.Labelled(claimed, "ended"))
	overtaken := setEvent("ended")
	i.send(releaseEvent("ended"))
	i.WaitNode("ended", is.NotLabelled(claimed))
	return func() {
		i.checkSend(overtaken, api.Result{Stale: 1})
		i.CheckNode("ended", is.NotLabelled(claimed))
		i.send(setEvent("ended"))
		i.WaitNode("ended", is.Labelled(claimed, "ended"))
	}
}

func storeInventory(i *installation) func() {
	const rack = "example.com/rack"
	inventory := func(name, target string) string {
		return event("claims.replace", time.Now(), fmt.Sprintf(`{"prefix":"rack.","claims":[{"name":"rack.%s","node":{%s},"labels":{%q:%[1]q}}]}`, name, target, rack))
	}
	i.Create(fixture.Node("racked"), fixture.Node("moved"))
	i.send(inventory("r1", `"selector":"kubernetes.io/hostname=racked"`))
	i.WaitNode("racked", is.Labelled(rack, "r1"))
	return func() {
		i.send(inventory("r2", `"instanceID":"i-moved"`))
		i.WaitNode("racked", is.NotLabelled(rack))
		i.WaitNode("moved", is.Labelled(rack, "r2"))
	}
}

func storeClaimByHand(i *installation) func() {
	i.Create(fixture.Node("by-hand"))
	i.run("claim", "set", "repair", "--provider-id", fixture.ProviderID("by-hand"), "--cordon", "--wait")
	return func() {
		i.waitOutput("claim list", "repair", "applied")
		i.CheckNode("by-hand", is.Cordoned(true))
		i.run("claim", "release", "repair", "--wait")
		i.CheckNode("by-hand", is.Cordoned(false))
	}
}

// postForRule sends an event again until the gateway has the EventRule for it.
func (i *installation) postForRule(from, path, body string, headers ...string) {
	i.t.Helper()
	harness.Eventually(i.t, "an EventRule to take "+body, func() error {
		if result := i.post(from, path, body, headers...); result.Stored == 0 {
			return fmt.Errorf("the answer is %v", result)
		}
		return nil
	})
}

func storeEventRule(i *installation) func() {
	const alerting = "example.com/alerting"
	i.Create(fixture.Node("alerted"))
	i.applyCR("EventRule", "alerts", `senders: [bot], type: alert, node: {name: data.node}, releaseWhen: data.over, labels: {example.com/alerting: "true"}`)
	i.postForRule(sender, "/v1/webhooks/alert", `{"node":"alerted","over":false}`, plainJSON)
	i.WaitNode("alerted", is.Labelled(alerting, "true"))
	return func() {
		i.post(sender, "/v1/webhooks/alert", `{"node":"alerted","over":true}`, plainJSON)
		i.WaitNode("alerted", is.NotLabelled(alerting))
	}
}

func storeOverride(i *installation) func() {
	const taint = "example.com/suspect:NoSchedule"
	i.Create(fixture.Node("overridden"))
	i.applyCR("NodeRule", "suspect", selecting("overridden")+"taints: [{key: example.com/suspect, effect: NoSchedule}]")
	i.WaitNode("overridden", is.Tainted(taint))
	i.run("override", "overridden", "--taint", taint, "--reason", "a false alarm")
	overridden := i.WaitNode("overridden", is.NotTainted(taint))
	return func() {
		i.waitOutput("explain overridden", "a false alarm")
		i.CheckAlways(overridden, is.NotTainted(taint))
		i.run("override", "overridden", "--end")
		i.WaitNode("overridden", is.Tainted(taint))
	}
}

func storePause(i *installation) func() {
	const stage = "example.com/stage"
	i.Create(fixture.Node("paused"))
	i.applyCR("NodeRule", "staged", selecting("paused")+"labels: {example.com/stage: one}")
	first := i.WaitNode("paused", is.Labelled(stage, "one"))
	i.run("pause", "rule/staged", "--reason", "a freeze")
	i.applyCR("NodeRule", "staged", selecting("paused")+"labels: {example.com/stage: two}")
	return func() {
		i.waitOutput("status", "rule/staged", "a freeze")
		i.CheckAlways(first, is.Labelled(stage, "one"))
		i.run("resume", "rule/staged")
		i.WaitNode("paused", is.Labelled(stage, "two"))
	}
}

func storeHistory(i *installation) func() {
	before := i.waitOutput("history -o json", "example.com/stage", "a false alarm", "a freeze")
	return func() {
		after := i.waitOutput("history -o json", `"silver"`, `"end-override"`, `"resume"`)
		if !strings.HasPrefix(after, before) {
			i.t.Errorf("the history no longer begins as it did:\n%s", cmp.Diff(before, after))
		}
		i.waitOutput("history machine", "gold", "silver")
	}
}
