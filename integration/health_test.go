package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
)

type healthAnswer struct {
	Health   string
	Problems []healthProblem
}

type healthProblem struct{ Severity, Reason, Source, Message, Next string }

// waitProblem requires that status, doctor and the metric all show one problem, with its source and a next step.
func waitProblem(cli terminal, watcher *harness.Service, severity, reason, source, message string) {
	cli.t.Helper()
	var found healthProblem
	harness.Eventually(cli.t, "status to show "+reason, func() error {
		answer := printedJSON[healthAnswer](cli.try(atTerminal("status", "-o", "json")))
		i := slices.IndexFunc(answer.Problems, func(p healthProblem) bool {
			return p.Severity == severity && p.Reason == reason && p.Source == source && strings.Contains(p.Message, message) && p.Next != ""
		})
		if i < 0 || answer.Health == "ok" {
			return fmt.Errorf("it is %+v", answer)
		}
		found = answer.Problems[i]
		return nil
	})
	cli.run(0, "status").shows(reason, source, found.Next).lacks(" 0 ok")
	verdict := map[string]string{"warning": "warning", "error": "problem"}[severity]
	cli.try(atTerminal("doctor")).shows(verdict+" watcher "+reason, source, "fix: "+found.Next)
	watcher.WaitMetric(1, "labelsync_problems", "severity="+severity, "reason="+reason, "source="+source)
}

func waitHealthy(cli terminal) {
	cli.t.Helper()
	harness.Eventually(cli.t, "status to say ok", func() error {
		if p := cli.try(atTerminal("status", "-o", "json")); p.ExitCode != 0 || printedJSON[healthAnswer](p).Health != "ok" {
			return fmt.Errorf("it is %s", p.text)
		}
		return nil
	})
}

func TestPausesAndInvalidEntriesAreNotOK(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	env.Create(fixture.Node("n"))
	env.Apply(ruleYAML("idle", `nodeSelector: {matchLabels: {pool: none}}, labels: {example.com/a: "1"}`))
	watcher, _ := env.StartSync()
	cli.until([]string{"status"}, "1 0 0 0 ok")

	cli.run(0, "pause", "rule/idle")
	cli.run(0, "status").lacks(" 0 ok")
	waitProblem(cli, watcher, "warning", "Paused", "rule/idle", "paused since")
	cli.run(0, "doctor").shows("labelsync resume rule/idle")
	cli.run(0, "resume", "rule/idle")
	waitHealthy(cli)

	invalid := env.Apply(ruleYAML("spaces", `nodeSelector: {}, labelsFrom: {example.com/b: "node.metadata.name + ' !'"}`))
	waitProblem(cli, watcher, "error", "InvalidEntry", "rule/spaces", "")
	cli.run(1, "doctor").shows("labelsync explain n")
	env.Delete(invalid...)
	waitHealthy(cli)
	if left := watcher.Metric("labelsync_problems", "severity=error"); left != 0 {
		t.Errorf("the metric counts %v errors, want none", left)
	}
}

func TestFailingChecksOfEveryServiceShow(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	env.Grant(install.Watcher, install.Rights(install.Watcher).Without("events"))
	env.Create(fixture.Node("n"))
	env.EditNode("n", func(node *corev1.Node) { node.Labels["example.com/a"] = "theirs" })
	env.Apply(ruleYAML("late", `nodeSelector: {}, labels: {example.com/a: ours}`))
	watcher, _ := env.StartSync()
	waitProblem(cli, watcher, "warning", "CheckFailing", "", "creating Events")
	watcher.WaitMetric(1, "labelsync_failing_checks")

	env.Proxy.Fail(kube.Match{User: env.User(install.Worker)}, http.StatusForbidden)
	env.Launch(install.Worker)
	cli.until([]string{"status"}, "worker: reaching the API server")
}

func TestRulesOnNoNodeAreNotOKWhenOutOfForce(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	env.Create(fixture.Node("n"))
	const nowhere = `nodeSelector: {matchLabels: {pool: none}}, `
	env.Apply(ruleYAML("broken", nowhere+`labelsFrom: {example.com/a: "node.("}`) + ruleYAML("resting", nowhere+`suspend: true, labels: {example.com/a: "1"}`))
	watcher, _ := env.StartSync()
	waitProblem(cli, watcher, "error", "InvalidSource", "rule/broken", "")
	waitProblem(cli, watcher, "warning", "Suspended", "rule/resting", "")
	harness.Must(t, env.Plane.DeleteCRD(t.Context(), "noderules.labelsync.io"))
	waitProblem(cli, watcher, "error", "SourceUnknown", "rule", "deleted")
}

func waitDegraded(t *testing.T, env *harness.Env, rule *v1alpha1.EventRule, reason, message string) {
	t.Helper()
	harness.Eventually(t, "the EventRule "+rule.Name+" to show "+reason, func() error {
		env.Get(rule)
		got := meta.FindStatusCondition(rule.Status.Conditions, "Degraded")
		if got == nil || got.Reason != reason || !strings.Contains(got.Message, message) || (got.Status == metav1.ConditionFalse) != (reason == "NoFailures") {
			return fmt.Errorf("its status is %+v", rule.Status)
		}
		return nil
	})
}

func TestFailingEventsShowInStatusAndOnTheirRule(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	env.Create(fixture.Node("n"))
	useGatewaySenders(t, env, gatewaySender("weak", ""), gatewaySender("greedy", gatewayKeys))
	watcher, _ := env.StartSync()
	weak := callGateway(t, env.Start(install.Gateway, "LABELSYNC_GATEWAY_MAX_CLAIMS=1"), "weak")
	const spec = `senders: [weak], node: {name: data}, taints: [{key: example.com/t, effect: NoExecute}], type: `
	fence, idle := applyEventRule(t, env, "fence", spec+"fault"), applyEventRule(t, env, "idle", spec+"other")

	weak.webhook("fault", `"n"`).counts(api.Result{Failed: 1})
	waitDegraded(t, env, fence, "EventsFailing", "sender/weak")
	waitDegraded(t, env, idle, "NoFailures", "")
	waitProblem(cli, watcher, "warning", "EventsRefused", "sender/weak", "the EventRule fence failed")

	greedy := weak.as("greedy")
	greedy.set("first", "n", `"labels":{"example.com/a":"1"}`).stored()
	greedy.set("second", "n", `"labels":{"example.com/b":"1"}`).is(http.StatusForbidden)
	waitProblem(cli, watcher, "warning", "EventsRefused", "sender/greedy", "turned down with 403")

	env.Apply(eventRuleManifest("name: broken", spec+`broken, match: "data =="`))
	waitProblem(cli, watcher, "error", "InvalidSource", "eventrule/broken", "spec.match")
}

func TestStartingIsNoProblem(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	env.Create(fixture.Node("n"))
	env.Start(install.Worker)
	hold := env.Proxy.Hold(kube.Match{User: env.User(install.Watcher), Resource: "nodes"})
	env.Launch(install.Watcher)
	cli.until([]string{"explain", "n"}, "its Nodes have not been read yet")
	cli.run(0, "explain", "n").shows("the watcher is starting").lacks("problem")
	cli.run(0, "status").shows("0 0 0 0 starting").lacks("problem")
	cli.run(0, "doctor").shows("the watcher is starting")
	hold.End()
	waitHealthy(cli)
}

func TestAWatcherThatCannotWriteItsSummaryIsNotOK(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	watcher, _ := env.StartSync()
	waitHealthy(cli)
	// Lease times are compared to the second, so the summary is made older than the next term.
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: "labelsync-state"}}
	watcher.Stop()
	env.Edit(stored, func() {
		stored.Data["summary.json"] = `{"v":1,"data":{"refreshed":"2026-01-05T10:00:00Z","clusters":[{"nodes":1}]}}`
	})
	env.Grant(install.Watcher, install.Rights(install.Watcher).Without("configmaps", "patch"))
	env.Start(install.Watcher).WaitLog("writing the state ConfigMap")
	cli.run(0, "status").shows("it has not written its state yet").lacks(" 0 ok")
}

func TestDoctorChecksTheRightsThatTheChartGrants(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	env.StartSync()
	doctor := []string{"doctor", "--watcher-user", env.User(install.Watcher)}
	cli.until(doctor, "leads", "has the rights for the watcher")
	env.Grant(install.Watcher, install.Rights(install.Watcher).Without("machines", "get").Without("pods"))
	user := env.User(install.Watcher)
	cli.until(doctor, "problem permissions "+user+" may not get machines.cluster.x-k8s.io", "warning permissions "+user+" may not list, watch pods")
}

func TestAWaitAtAGateCountsFromItsStart(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	env.Create(fixture.Node("stuck", "example.com/cni:NoSchedule"))
	gate := func(condition string) {
		env.Apply(`apiVersion: labelsync.io/v1alpha1
kind: NodeGate
metadata: {name: cni}
spec: {nodeSelector: {}, taint: {key: example.com/cni}, until: [{condition: {type: ` + condition + `, status: "True"}}]}`)
	}
	gate("First")
	watcher, _ := env.StartSync()
	const age, waiting = "labelsync_problem_age_seconds", "reason=GateWaiting"
	watcher.WaitMetric(6, age, waiting)
	waitHealthy(cli)

	before := watcher.Metric(age, waiting)
	gate("Second")
	env.Create(fixture.Node("new", "example.com/cni:NoSchedule"))
	cli.until([]string{"status"}, "Second", "on 2 Nodes")
	if after := watcher.Metric(age, waiting); after < before {
		t.Errorf("the oldest wait went from %v s to %v s", before, after)
	}
}
