package autoscaler

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func sourcesOf(t *testing.T, documents ...string) (sources Sources) {
	t.Helper()
	for _, text := range documents {
		switch decode[metav1.TypeMeta](t, text).Kind {
		case "NodeRule":
			sources.Rules = append(sources.Rules, spec.CompileRule(decode[v1alpha1.NodeRule](t, text)))
		case "NodeGate":
			sources.Rules = append(sources.Rules, spec.CompileGate(decode[v1alpha1.NodeGate](t, text)))
		case "EventRule":
			sources.EventRules = append(sources.EventRules, decode[v1alpha1.EventRule](t, text))
		}
	}
	return sources
}

func object(kind, spec string) string {
	return "{kind: " + kind + ", metadata: {name: x}, spec: {" + spec + "}}"
}

func TestClusterAutoscalerGaps(t *testing.T) {
	const failing = "[{expression: 'false'}]"
	sources := sourcesOf(t,
		object("NodeGate", "nodeSelector: {}, taint: {key: a.io/gate}"),
		object("NodeGate", "nodeSelector: {}, taint: {key: "+StartupPrefix+"gate}"),
		object("NodeGate", "nodeSelector: {}, taint: {key: a.io/dry}, dryRun: true"),
		object("NodeGate", "nodeSelector: {}, taint: {key: a.io/retaint}, retaint: true, until: "+failing),
		object("NodeRule", "nodeSelector: {}, labels: {a.io/pool: a}, taints: [{key: a.io/pool, effect: NoSchedule}]"),
		object("NodeRule", "nodeSelector: {}, when: "+failing+", taints: [{key: a.io/fence, effect: NoSchedule}, {key: a.io/soft, effect: PreferNoSchedule}]"),
		object("EventRule", "labels: {a.io/alert: a}, taints: [{key: "+StatusPrefix+"alert, effect: NoSchedule}]"),
	)
	for flags, want := range map[string]Gaps{
		"": {Startup: []string{"a.io/gate"}, Status: []string{"a.io/fence", "a.io/retaint"}},
		"--ignore-taint a.io/gate --startup-taint=a.io/retaint --status-taint='a.io/fence'":                            {Unready: []string{"a.io/retaint"}},
		"--balance-similar-node-groups --status-taint=a.io/gate --status-taint=a.io/retaint --status-taint=a.io/fence": {Labels: []string{"a.io/alert"}},
	} {
		if diff := cmp.Diff(want, ParseFlags([]string{flags}).Gaps(sources)); diff != "" {
			t.Errorf("with %q (-want +got):\n%s", flags, diff)
		}
	}
}

func TestAnAutoscalerOfAnotherClusterIsLeftOut(t *testing.T) {
	if _, found := FlagsOf(corev1.Container{Image: "example.com/cluster-autoscaler:v1", Args: []string{"--kubeconfig=/workload"}}); found {
		t.Error("it is taken for this cluster's")
	}
}

func TestTheRecipeOfFlagsCoversEveryOtherRecipe(t *testing.T) {
	const recipes = "../../../../deploy/recipes/"
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	rules, _ := filepath.Glob(recipes + "rules/*.yaml")
	eventRules, _ := filepath.Glob(recipes + "events/*/rule.yaml")
	var documents []string
	for _, path := range append(rules, eventRules...) {
		if !strings.Contains(path, "karpenter") {
			documents = append(documents, strings.Split(read(path), "\n---\n")...)
		}
	}
	sources := sourcesOf(t, documents...)
	if bare := (Flags{}).Gaps(sources); len(bare.Startup) == 0 || len(bare.Status) == 0 {
		t.Fatalf("with no flags the gaps are only %+v", bare)
	}
	args := decode[corev1.Container](t, read(recipes+"autoscalers/cluster-autoscaler.yaml")).Args
	if diff := cmp.Diff(Gaps{}, ParseFlags(append(args, "--balance-similar-node-groups")).Gaps(sources)); diff != "" {
		t.Errorf("the recipe lacks flags for these:\n%s", diff)
	}
}

func TestNodePoolGap(t *testing.T) {
	sources := sourcesOf(t, object("NodeGate", "nodeSelector: {matchLabels: {gpu: 'yes'}}, taint: {key: a.io/gate}"))
	member := func(gpu string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{nodePoolLabel: "x", "gpu": gpu}}}
	}
	const selected, gate = "metadata: {labels: {gpu: 'yes'}}", "[{key: a.io/gate, value: v, effect: NoExecute}]"
	for name, c := range map[string]struct {
		template string
		nodes    []*corev1.Node
		// want is the taint to add, if any.
		want      string
		permanent bool
	}{
		"not selected":             {},
		"selected by its template": {template: selected, want: "a.io/gate:NoSchedule"},
		"selected by its Nodes":    {nodes: []*corev1.Node{member("yes")}, want: "a.io/gate:NoSchedule"},
		"only some are selected":   {nodes: []*corev1.Node{member("yes"), member("no")}},
		"listed":                   {template: selected + ", spec: {startupTaints: " + gate + "}"},
		"listed as permanent":      {template: selected + ", spec: {taints: " + gate + "}", want: "a.io/gate=v:NoExecute", permanent: true},
	} {
		sources.Nodes = c.nodes
		gap, got := decode[NodePool](t, object("NodePool", "template: {"+c.template+"}")).Gap(sources), ""
		if len(gap.Gates) > 0 {
			got = gap.StartupTaints[0].ToString()
		}
		if got != c.want || gap.Permanent != c.permanent || len(gap.Taints) > 0 {
			t.Errorf("%s: the gap is %+v, want %q", name, gap, c.want)
		}
	}
}
