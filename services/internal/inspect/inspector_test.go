package inspect

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/broker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule"
	"github.com/labelsync/labelsync/services/internal/state"
)

func TestMain(m *testing.M) { harness.Main(m) }

func ruleManifest(name, spec string) string {
	return fmt.Sprintf("apiVersion: labelsync.io/v1alpha1\nkind: NodeRule\nmetadata: {name: %s}\nspec: {%s}\n", name, spec)
}

func proposalOf(t *testing.T, name, spec string) Proposal {
	t.Helper()
	rules := make([]v1alpha1.NodeRule, 1)
	harness.Must(t, yaml.UnmarshalStrict([]byte(ruleManifest(name, spec)), &rules[0]))
	return Proposal{Overlay: rule.Overlay{Rules: rules}}
}

// question returns its answer as text.
type question func(context.Context, *Inspector) (string, error)

// explain lists the keys that are about to change on the Node.
func explain(node string) question {
	return func(ctx context.Context, i *Inspector) (string, error) {
		answer, err := i.Explain(ctx, node)
		var keys []string
		for _, entry := range answer.Entries {
			if entry.Pending != nil {
				keys = append(keys, entry.Name)
			}
		}
		return strings.Join(keys, " "), err
	}
}

// simulate lists the keys that would change, each with its Nodes.
func simulate(proposal Proposal) question {
	return func(ctx context.Context, i *Inspector) (string, error) {
		answer, err := i.Simulate(ctx, proposal)
		var changes []string
		for _, change := range answer.Changes {
			changes = append(changes, fmt.Sprint(change.Key, change.Nodes))
		}
		return strings.Join(changes, " "), err
	}
}

func status(ctx context.Context, i *Inspector) (string, error) {
	answer, err := i.Status(ctx)
	text := answer.Health
	for _, problem := range answer.Problems {
		text += " " + string(problem.Reason)
	}
	return text, err
}

// waitAnswers waits for the caches to catch up. It then asks each question several times at once, and allows no other answer.
func waitAnswers(t *testing.T, i *Inspector, questions []question, want ...string) {
	t.Helper()
	askAll := func(times int) error {
		var group errgroup.Group
		for n := range times * len(questions) {
			group.Go(func() error {
				n := n % len(questions)
				got, err := questions[n](t.Context(), i)
				if err == nil && got != want[n] {
					err = fmt.Errorf("answer %d is %q, want %q", n, got, want[n])
				}
				return err
			})
		}
		return group.Wait()
	}
	harness.Eventually(t, "the answers", func() error { return askAll(1) })
	harness.Must(t, askAll(3))
}

func TestOneInspectorFollowsTheCluster(t *testing.T) {
	cluster, ctx, log := harness.NewCluster(t), t.Context(), slog.New(slog.DiscardHandler)
	conn, err := bus.Connect(bus.Settings{URL: harness.StartNATS(t, broker.Config{}).URL(), Replicas: 1}, "labelsync", "cli", log)
	harness.Must(t, err)
	t.Cleanup(conn.Close)
	harness.Eventually(t, "NATS", conn.Connected)
	config, err := cluster.Plane.Config(kube.Admin)
	harness.Must(t, err)
	home, err := NewAPIServer(config)
	harness.Must(t, err)

	a, b := fixture.Node("a"), fixture.Node("b")
	fake := clocktesting.NewFakeClock(time.Now().Truncate(time.Second))
	watcherLease := (*coordinationv1.Lease)(leaseOf("default", "labelsync", fake.Now(), fake.Now()))
	watcherLease.Spec.LeaseDurationSeconds = new(int32(3600))
	cluster.Create(a, b, watcherLease)
	cluster.Apply(ruleManifest("fence", "nodeSelector: {}, taints: [{key: fence, effect: NoSchedule}], budget: {fence: 1}"))
	cluster.Apply(ruleManifest("disk", "nodeSelector: {}, when: [{condition: {type: DiskPressure}, for: 10m}], labels: {disk: full}"))
	store, err := state.NewStore(config, "default", "labelsync")
	harness.Must(t, err)
	watcherState, _ := store.Follow(func() {})
	publish := func(mode state.MachineMode, summary state.ClusterSummary) {
		published := state.Installation{Machines: state.MachineSettings{Mode: mode}}
		harness.Must(t, watcherState.Publish(ctx, published, state.Summary{Clusters: []state.ClusterSummary{summary}}))
	}
	publish(state.MachinesIgnore, state.ClusterSummary{})

	inspector, err := Open(ctx, Options{Home: home, Clock: fake, ResyncPeriod: time.Second, NATS: func(context.Context) (*bus.Conn, error) { return conn, nil }})
	harness.Must(t, err)
	questions := []question{
		explain("a"), explain("b"), status, simulate(Proposal{}),
		simulate(proposalOf(t, "fence", "nodeSelector: {}, labels: {other: x}")),
	}

	t.Log("the budget has room for either Node, whichever was explained before")
	waitAnswers(t, inspector, questions, "fence", "fence", "ok", "fence[a]", "other[a b]")
	firstPlanner := inspector.planner

	t.Log("a new rule, and a Node that comes to match it")
	cluster.Apply(ruleManifest("gpu", "nodeSelector: {matchLabels: {pool: gpu}}, labels: {gpu: x}"))
	cluster.Edit(b, func() { b.Labels["pool"] = "gpu" })
	cluster.EditStatus(a, func() {
		a.Status.Conditions = []corev1.NodeCondition{fixture.Condition(corev1.NodeDiskPressure, corev1.ConditionTrue)}
	})
	waitAnswers(t, inspector, questions, "fence", "fence gpu", "ok", "fence[a] gpu[b]", "gpu[b] other[a b]")

	t.Log("a pause, and a claim")
	_, err = store.EditControls(ctx, func(controls *state.Controls) error {
		controls.Pauses = []state.Pause{{Source: ruleID("gpu"), Since: fake.Now()}}
		return nil
	})
	harness.Must(t, err)
	_, err = claimstore.New(conn).Apply(ctx, claim.Event{
		Sender: "bot", ByHand: true, GeneratedID: true, Arrived: time.Now(), Cause: plan.Cause{Source: "test", ID: "1"},
		Sets: []claim.Set{{Claim: api.Claim{Name: "c", Node: api.ClaimTarget{Name: "b"}, Labels: map[string]string{"leased": "x"}, TTL: "30m"}}},
	})
	harness.Must(t, err)
	fake.Step(time.Second)
	waitAnswers(t, inspector, questions, "fence", "fence leased", "warning Paused", "fence[a] leased[b]", "leased[b] other[a b]")

	t.Log("the clock passes the rule's `for`")
	fake.Step(20 * time.Minute)
	waitAnswers(t, inspector, questions, "fence disk", "fence leased", "warning Paused", "fence[a] disk[a] leased[b]", "disk[a] leased[b] other[a b]")
	if inspector.planner != firstPlanner {
		t.Error("Explain has read the cluster again, where it should follow it")
	}

	t.Log("the clock passes the claim's ttl and the Lease, and the watcher has published other settings and a problem")
	publish(state.MachinesObserve, state.ClusterSummary{NoWorkers: true})
	fake.Step(time.Hour)
	waitAnswers(t, inspector, questions, "fence disk", "fence", "error NoWatcher NoWorkers Paused", "fence[a] disk[a]", "disk[a] other[a b]")
	if inspector.planner == firstPlanner {
		t.Error("Explain goes on with the former settings")
	}
}
