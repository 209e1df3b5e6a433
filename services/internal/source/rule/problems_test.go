package rule

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/kube"
	kubeclient "github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/source/rule/catalog"
)

func manifest(kind, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: labelsync.io/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", kind, name, spec)
}

func startAs(t *testing.T, cluster *harness.Cluster, user kube.User, options source.Options) (source.Factory, *rest.Config) {
	t.Helper()
	config, err := cluster.Plane.Config(user)
	harness.Must(t, err)
	options.Instance, options.Config, options.Log = "labelsync", config, slog.New(slog.DiscardHandler)
	options.Clock = clock.RealClock{}
	rules, err := Start(t.Context(), options, Overlay{})
	harness.Must(t, err)
	return rules, config
}

func statesOf(node string) *source.NodeStates {
	states := &source.NodeStates{}
	states.Add(node)
	return states
}

// waitProblems plans a Node until the problems, each as "REASON SOURCE: MESSAGE", begin with the wanted ones.
func waitProblems(t *testing.T, p source.Provider, want ...string) {
	t.Helper()
	diagnoser, diagnoses := p.(source.Diagnoser)
	if !diagnoses {
		t.Fatal("the provider reports no problems")
	}
	node := fixture.Node("n")
	harness.Eventually(t, fmt.Sprintf("the problems %q", want), func() error {
		synced := p.HasSynced()
		p.Evaluate(t.Context(), source.Subject{Node: node, State: p.(*provider).cluster.States.Get("n"), Now: time.Now()}, &source.Findings{})
		p.(source.Observer).Planned(plan.Input{Node: node}, plan.Plan{})
		var got []string
		for _, problem := range diagnoser.Problems() {
			got = append(got, fmt.Sprintf("%s %s: %s", problem.Reason, problem.Source, problem.Message))
			if problem.Next == "" {
				t.Fatalf("%+v has no next step", problem)
			}
		}
		if !synced || !slices.EqualFunc(got, want, strings.HasPrefix) {
			return fmt.Errorf("they are %q", got)
		}
		return nil
	})
}

func TestProblemsOfRulesAndGates(t *testing.T) {
	t.Parallel()
	const nowhere = "nodeSelector: {matchLabels: {pool: none}}, "
	cluster := harness.NewCluster(t)
	rules, config := startAs(t, cluster, kube.Admin, source.Options{ReadOnly: true})
	attach := func(name string, labels map[string]string) source.Provider {
		return rules.Attach(t.Context(), source.Cluster{Name: name, Labels: func() map[string]string { return labels }, Config: config, Nodes: anyNodes{}, States: statesOf("n"), Replan: &replans{}})
	}
	east, west := attach("default/east", map[string]string{"east": "yes"}), attach("default/west", nil)
	const inEast = "clusterSelector: {matchLabels: {east: 'yes'}}, "
	faulty := cluster.Apply(manifest("NodeRule", "broken", inEast+nowhere+"labelsFrom: {a: '1 +'}") +
		manifest("NodeRule", "in-no-cluster", nowhere+"labelsFrom: {a: '1 +'}") +
		manifest("NodeRule", "suspended", inEast+nowhere+"suspend: true, labels: {a: b}") +
		manifest("NodeGate", "failing", inEast+"nodeSelector: {}, taint: {key: t}, until: [{expression: node.spec.nope}]"))
	cluster.Apply(manifest("NodeRule", "fine", inEast+"nodeSelector: {}, labels: {a: b}") +
		manifest("NodeRule", "typo", inEast+"nodeSelector: {}, dryRun: true, labelsFrom: {a: node.metdata.name}"))
	waitProblems(t, east,
		"InvalidSource rule/broken: it is broken: spec.labelsFrom[a]", "InvalidSource rule/in-no-cluster", "Suspended rule/suspended",
		"EvaluationFailed rule/typo: it cannot be evaluated on Node n of Cluster default/east: label a:", "EvaluationFailed gate/failing")
	waitProblems(t, west, "InvalidSource rule/in-no-cluster")

	cluster.Delete(faulty...)
	cluster.Apply(manifest("NodeRule", "typo", inEast+"nodeSelector: {}, dryRun: true, labelsFrom: {a: node.metadata.name}"))
	waitProblems(t, east)

	harness.Must(t, cluster.Plane.DeleteCRD(t.Context(), "nodegates.labelsync.io"))
	waitProblems(t, east, "SourceUnknown gate: the CRD nodegates.labelsync.io was deleted")

	t.Log("to a process that never saw the CRD, it was never installed")
	rules, _ = startAs(t, cluster, kube.Admin, source.Options{ReadOnly: true})
	waitProblems(t, attach("", nil))

	t.Log("a kubelet may not read rules")
	rules, _ = startAs(t, cluster, kube.Kubelet("n"), source.Options{ReadOnly: true})
	waitProblems(t, attach("", nil), "SourceUnknown rule: reading", "SourceUnknown gate: reading")
}

func TestAFirstReadThatHangsBecomesAProblem(t *testing.T) {
	unread := &catalog.Snapshot{Type: catalog.NodeRules, Incomplete: kubeclient.NotSyncedError{What: "NodeRules"}}
	if early, late := nextStep(unread, firstReadTimeout-time.Second), nextStep(unread, firstReadTimeout); early != "" || late == "" {
		t.Errorf("the next step is %q at the start, and %q later", early, late)
	}
}

func TestOnlyALeaderWritesAStatus(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t)
	rule := cluster.Apply(manifest("NodeRule", "r", "nodeSelector: {}, labels: {a: b}"))[0].(*unstructured.Unstructured)
	var leading atomic.Bool
	var asked atomic.Int32
	rules, config := startAs(t, cluster, kube.Admin, source.Options{Leading: func() bool {
		asked.Add(1)
		return leading.Load()
	}})
	rules.Attach(t.Context(), source.Cluster{Config: config, Nodes: anyNodes{}, States: statesOf("n"), Replan: &replans{}})
	written := func() bool {
		cluster.Get(rule)
		_, found, _ := unstructured.NestedSlice(rule.Object, "status", "conditions")
		return found
	}
	harness.Eventually(t, "a second try", func() error {
		tries := asked.Load()
		if written() {
			t.Fatal("a former leader wrote the status")
		}
		if tries < 2 {
			return fmt.Errorf("there were %d", tries)
		}
		return nil
	})
	leading.Store(true)
	harness.Eventually(t, "the status", func() error {
		if !written() {
			return fmt.Errorf("the rule is %v", rule.Object)
		}
		return nil
	})
}
