package integration

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

func TestRuleRecipeConditionToTaint(t *testing.T) {
	t.Parallel()
	const unhealthy, unchecked = "example.com/storage-unhealthy:NoSchedule", "example.com/storage-unchecked:NoSchedule"
	env := harness.New(t)
	env.Apply(ruleRecipe(t, "condition-taint"))
	detector := env.Apply(ruleRecipe(t, "node-problem-detector"))
	env.Create(fixture.Node("n", unchecked), fixture.Node("quarantined", unhealthy), fixture.Node("claimed"))
	watcher, _ := env.StartSync()
	report := func(node string, kind corev1.NodeConditionType, status corev1.ConditionStatus, ago time.Duration) {
		condition := fixture.Condition(kind, status)
		condition.LastTransitionTime.Time = time.Now().Add(-ago)
		kubeletReports(t, env, node, condition)
	}

	env.WaitReport("n", "GateWaiting", "condition StorageHealthy is True")
	report("n", "StorageHealthy", corev1.ConditionFalse, 0)
	env.WaitNode("n", is.Tainted(unhealthy), is.Tainted(unchecked))
	report("n", "StorageHealthy", corev1.ConditionTrue, 0)
	env.WaitNode("n", is.NotTainted(unhealthy), is.NotTainted(unchecked))

	t.Log("a kubelet cannot lift an administrator's or a sender's taint, directly or through the rule")
	env.Run("claim", "set", "quarantine", "--node", "claimed", "--taint", unhealthy)
	quarantined, claimed := env.Node("quarantined"), env.WaitNode("claimed", is.Tainted(unhealthy))
	_, err := env.ClientFor(kube.Kubelet("quarantined")).CoreV1().Nodes().Patch(t.Context(), "quarantined", types.MergePatchType, []byte(`{"spec":{"taints":[]}}`), metav1.PatchOptions{})
	if !apierrors.IsForbidden(err) {
		t.Errorf("a kubelet's edit of its taints gave %v, want Forbidden", err)
	}
	for _, status := range []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionTrue} {
		report("quarantined", "StorageHealthy", status, 0)
		report("claimed", "StorageHealthy", status, 0)
		env.Settle()
	}
	env.CheckAlways(quarantined, is.Tainted(unhealthy))
	env.CheckAlways(claimed, is.Tainted(unhealthy))

	t.Log("a fresh fault waits out its time, and the taint outlasts the fault and a restart")
	const kernel = "example.com/kernel-problem:NoSchedule"
	watcher.Stop() // a Node's timestamps count only for what no watcher saw
	report("n", "FrequentKubeletRestart", corev1.ConditionTrue, 0)
	report("n", "KernelDeadlock", corev1.ConditionTrue, 28*time.Second)
	watcher = env.Start(install.Watcher)
	fenced := env.WaitNode("n", is.Tainted(kernel), is.NotTainted("example.com/frequent-restarts"))
	report("n", "KernelDeadlock", corev1.ConditionFalse, 0)
	env.Settle()
	waitRuleStatus(t, env, detector[0], "Ready=True Active matched=3 waiting=2")
	watcher.Stop()
	watcher = env.Start(install.Watcher)
	env.Settle()
	env.CheckAlways(fenced, is.Tainted(kernel))

	watcher.Stop()
	report("n", "KernelDeadlock", corev1.ConditionFalse, time.Hour)
	applyNodeRule(env, "npd-kernel", "nodeSelector: {}, when: [{condition: {type: KernelDeadlock}}], clearAfter: 2s, taints: [{key: example.com/kernel-problem, effect: NoSchedule}]")
	env.Start(install.Watcher)
	env.WaitNode("n", is.NotTainted(kernel))
}

func upgradeJob(node, version string, outcome batchv1.JobConditionType, ago time.Duration) *batchv1.Job {
	at := metav1.NewTime(time.Now().Add(-ago))
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: "system-upgrade", Name: "apply-" + node + "-" + version, Labels: map[string]string{
			"upgrade.cattle.io/plan": "os", "upgrade.cattle.io/node": node, "upgrade.cattle.io/version": version,
		}},
		Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			NodeName: node, RestartPolicy: corev1.RestartPolicyNever,
			Containers: []corev1.Container{{Name: "upgrade", Image: "registry.example.com/upgrade:" + version}},
		}}},
		Status: batchv1.JobStatus{StartTime: &at},
	}
	interim := batchv1.JobFailureTarget
	if outcome == batchv1.JobComplete {
		interim, job.Status.CompletionTime = batchv1.JobSuccessCriteriaMet, &at
	}
	for _, kind := range []batchv1.JobConditionType{interim, outcome} {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: at})
	}
	return job
}

func TestRuleRecipePatchLevel(t *testing.T) {
	t.Parallel()
	const level, image = "example.com/patch-level", "example.com/image"
	env := harness.New(t)
	harness.Must(t, env.Plane.EnsureNamespace(t.Context(), "system-upgrade"))
	rule := env.Apply(ruleRecipe(t, "patch-level"))[0]
	applyNodeRule(env, "image", `nodeSelector: {}, when: [{jobSucceeded: {namespace: system-upgrade, selector: {}}}], annotationsFrom: {example.com/image: "job.spec.template.spec.containers[0].image"}`)
	env.Create(fixture.Node("n"), fixture.Node("unpatched"))
	watcher, worker := env.StartSync()

	first := upgradeJob("n", "v1", batchv1.JobComplete, time.Hour)
	env.Create(first)
	patched := env.WaitNode("n", is.Labelled(level, "v1"), is.Annotated(image, "registry.example.com/upgrade:v1"))
	waitRuleStatus(t, env, rule, "matched=2 waiting=1")
	unpatched, err := env.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: level + " notin (v1)"})
	if err != nil || len(unpatched.Items) != 1 || unpatched.Items[0].Name != "unpatched" {
		t.Errorf("a Plan's selector would pick %v, %v", unpatched, err)
	}

	t.Log("deletion, a failure, an earlier success and a restart change nothing")
	env.Delete(first)
	env.Create(upgradeJob("n", "v2", batchv1.JobFailed, 0), upgradeJob("n", "v0", batchv1.JobComplete, 2*time.Hour))
	watcher.Stop()
	env.Start(install.Watcher)
	env.Settle()
	env.CheckUnchanged(patched)

	t.Log("a later success counts, even if it is deleted before any worker runs")
	worker.Stop()
	later := upgradeJob("n", "v3", batchv1.JobComplete, 0)
	env.Create(later)
	env.Delete(later)
	env.Create(upgradeJob("unpatched", "v3", batchv1.JobComplete, 0))
	waitRuleStatus(t, env, rule, "waiting=0")
	env.Start(install.Worker)
	env.WaitNode("n", is.Labelled(level, "v3"))

	t.Log("the same machine keeps its result when it registers again, and another does not inherit it")
	env.Delete(env.Node("n"), env.Node("unpatched"))
	waitNextSecond(t)
	stranger := fixture.Node("unpatched")
	stranger.Spec.ProviderID = fixture.ProviderID("stranger")
	env.Create(fixture.Node("n"), stranger)
	env.WaitNode("n", is.Labelled(level, "v3"))
	env.Settle()
	env.CheckUnchanged(stranger)
}

// waitNextSecond makes the next object younger than the last, in the API's whole seconds.
func waitNextSecond(t *testing.T) {
	t.Helper()
	<-time.After(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
}

func TestRuleRecipePools(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	rules := env.Apply(ruleRecipe(t, "pools"))
	machine := fixture.Machine("gpu", fixture.Labels{"node-restriction.kubernetes.io/pool": "gpu"})
	machine.Spec.FailureDomain = "rack 7"
	plain := fixture.Node("plain")
	plain.Status.NodeInfo.KernelVersion = "6.8.0+rt/1"
	env.Create(machine, fixture.KubeletSized(fixture.GatedNode("gpu")), plain)
	env.StartSync()

	env.WaitNode("gpu", is.Labelled("node-role.kubernetes.io/gpu", ""), is.Tainted("example.com/gpu=true:NoSchedule"), is.Labelled("example.com/failure-domain", "rack-7"))
	env.WaitNode("plain", is.Labelled("example.com/kernel", "6.8.0-rt-1"), is.NotTainted("example.com/gpu"), is.NotLabelled("example.com/failure-domain"))
	env.Edit(machine, func() { machine.Spec.FailureDomain = "rack-8" })
	env.WaitNode("gpu", is.Labelled("example.com/failure-domain", "rack-8"))
	for _, rule := range rules {
		if status := waitRuleStatus(t, env, rule, "Ready=True Active"); len(status.Warnings) > 0 {
			t.Errorf("%s has warnings: %q", rule.GetName(), status.Warnings)
		}
	}
}
