package machine

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

var (
	poolKey = plan.LabelKey("node.cluster.x-k8s.io/pool")
	onceKey = plan.TaintKey("once", corev1.TaintEffectNoExecute)
)

func parseMachine(t *testing.T, text string) *machine {
	t.Helper()
	var raw unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(text), &raw.Object); err != nil {
		t.Fatal(err)
	}
	return trimMachine(&raw, keyFilter{}, &packer{})
}

func testMachine(t *testing.T, name string) *machine {
	t.Helper()
	return parseMachine(t, `
metadata:
  namespace: ns
  name: `+name+`
  uid: u
  resourceVersion: "9"
  managedFields: [{manager: somebody}]
  labels: {node.cluster.x-k8s.io/pool: a}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, name: set-of-`+name+`, controller: true}]
spec:
  clusterName: c
  providerID: p://id
  infrastructureRef: {apiVersion: infra.example.com/v1, kind: Box, name: box}
  taints: [{key: once, effect: NoExecute, propagation: OnInitialization}]`)
}

func testNode(name, providerID string, taints ...plan.Key) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: providerID}}
	for _, key := range taints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key.Name, Effect: key.Effect})
	}
	return node
}

func subjectOf(node *corev1.Node) source.Subject {
	return source.Subject{Node: node, Record: plan.ReadRecord(node, "test", "").Record, Now: time.Now()}
}

// apply returns the Node as the answer leaves it.
func apply(a answer, node *corev1.Node, refused map[plan.Key]string) *corev1.Node {
	var findings source.Findings
	a.addTo(&findings, subjectOf(node))
	in := plan.Input{Instance: "test", Node: node, Prior: plan.ReadRecord(node, "test", ""), Sources: findings.Sources, Gates: findings.Gates, Refused: refused}
	return plan.Compute(in).After(in)
}

func synced(m *machine, facts relatedFacts, node *corev1.Node) *corev1.Node {
	return apply(translate(m, facts, subjectOf(node)), node, nil)
}

func has(node *corev1.Node, key plan.Key) bool {
	_, present := plan.Lookup(node, key)
	return present
}

func TestTrimKeepsWhatIsNeeded(t *testing.T) {
	m := testMachine(t, "m")
	if m.cluster != "ns/c" || m.machineSet != "set-of-m" || m.infrastructureKind.String() != "Box.infra.example.com" || m.malformed != nil {
		t.Errorf("got %+v", m)
	}
	if text, err := m.json.unpack(); strings.Contains(string(text), "somebody") || !strings.Contains(string(text), "p://id") {
		t.Errorf("expressions would read %s, %v", text, err)
	}
	malformed := parseMachine(t, "spec: {providerID: p://id, taints: 7}")
	if a := translate(malformed, relatedFacts{}, subjectOf(testNode("n", "p://id"))); a.source.State != plan.Frozen || !a.holdsGates {
		t.Errorf("a malformed Machine gave %+v", a)
	}
}

func TestMatching(t *testing.T) {
	node, duplicate, upper := testNode("n", "p://id"), testNode("twin", "p://id"), testNode("upper", "p://ID")
	free, bound := testMachine(t, "free"), testMachine(t, "bound")
	bound.nodeName = "n"
	for name, test := range map[string]struct {
		nodes    []*corev1.Node // the first is the subject
		machines []*machine
		want     matchResult
	}{
		"equal IDs":                 {[]*corev1.Node{node}, []*machine{free}, matched},
		"no Machine":                {[]*corev1.Node{node}, nil, noMachine},
		"no providerID":             {[]*corev1.Node{testNode("n", "")}, []*machine{{}}, noMachine},
		"another case":              {[]*corev1.Node{upper}, []*machine{free}, nearMiss},
		"a near miss is no twin":    {[]*corev1.Node{node, upper}, []*machine{free}, matched},
		"two Machines":              {[]*corev1.Node{node}, []*machine{free, bound}, conflicting},
		"two Nodes":                 {[]*corev1.Node{node, duplicate}, []*machine{free}, conflicting},
		"nodeRef names this Node":   {[]*corev1.Node{node, duplicate}, []*machine{bound}, matched},
		"nodeRef names another one": {[]*corev1.Node{duplicate}, []*machine{bound}, boundElsewhere},
	} {
		if got := matchMachine(test.nodes[0], "ns/c", test.machines, test.nodes); got.result != test.want {
			t.Errorf("%s: got %+v, want result %d", name, got, test.want)
		}
	}
}

func TestWithoutAUsableMachine(t *testing.T) {
	node := synced(testMachine(t, "m"), relatedFacts{}, testNode("n", "p://id"))
	node.Spec.Taints = testNode("", "", uninitializedKey).Spec.Taints
	for miss, want := range map[matchResult]struct{ keeps, holdsGates, reported bool }{
		noMachine:      {keeps: true},
		nearMiss:       {keeps: true, reported: true},
		conflicting:    {keeps: true, reported: true},
		syncFailed:     {keeps: true, holdsGates: true, reported: true},
		notSynced:      {keeps: true, holdsGates: true},
		boundElsewhere: {reported: true},
	} {
		a := translateMiss(match{result: miss, reason: "why"}, subjectOf(node))
		after := apply(a, node, nil)
		if has(after, poolKey) != want.keeps || a.holdsGates != want.holdsGates || len(a.notes) > 0 != want.reported ||
			!has(after, uninitializedKey) || !subjectOf(after).Record.Initialized() {
			t.Errorf("result %d gave %+v and %+v, want %+v", miss, a, after, want)
		}
		bare := testNode("bare", "p://id")
		if subjectOf(apply(translateMiss(match{result: miss, reason: "why"}, subjectOf(bare)), bare, nil)).Record.Initialized() {
			t.Errorf("result %d counts as a first sync", miss)
		}
	}
}

func TestOnInitializationIsAddedOnlyToANewNode(t *testing.T) {
	m := testMachine(t, "m")
	seen := func(node *corev1.Node) *corev1.Node {
		node.Annotations = map[string]string{plan.TaintsInitialized.Key.Name: ""}
		return node
	}
	for name, test := range map[string]struct {
		node          *corev1.Node
		joined, added bool
	}{
		"gated":                       {testNode("n", "", uninitializedKey), false, true},
		"gated, seen by Cluster API":  {seen(testNode("n", "", uninitializedKey)), false, true},
		"joined":                      {testNode("n", ""), true, true},
		"joined, seen by Cluster API": {seen(testNode("n", "")), true, false},
		"there before":                {testNode("n", ""), false, false},
	} {
		facts := relatedFacts{joinedWhileSyncing: test.joined}
		node := synced(m, facts, test.node)
		if has(node, onceKey) != test.added || has(node, uninitializedKey) {
			t.Errorf("%s: the first sync left %v", name, node.Spec.Taints)
		}
		node.Spec.Taints = testNode("", "", uninitializedKey).Spec.Taints
		if again := synced(m, facts, node); len(again.Spec.Taints) > 0 {
			t.Errorf("%s: the second sync left %v", name, again.Spec.Taints)
		}
	}

	node := testNode("n", "", uninitializedKey)
	node = apply(translate(m, relatedFacts{}, subjectOf(node)), node, map[plan.Key]string{onceKey: "denied"})
	if has(node, onceKey) || !has(synced(m, relatedFacts{}, node), onceKey) {
		t.Error("a refused taint was not added at the next try")
	}
}

func TestOnlyAFirstSyncWaitsForRelatedObjects(t *testing.T) {
	m, waiting := testMachine(t, "m"), relatedFacts{interruptible: fact{unknown: "not yet", pending: true}}
	if node := synced(m, waiting, testNode("n", "", uninitializedKey)); has(node, poolKey) || !has(node, uninitializedKey) {
		t.Errorf("the first sync went ahead: %+v", node)
	}
	node := synced(m, relatedFacts{interruptible: fact{holds: true}}, testNode("n", ""))
	delete(node.Labels, poolKey.Name)
	if node = synced(m, waiting, node); !has(node, poolKey) || !has(node, interruptibleKey) {
		t.Errorf("a later sync left %v", node.Labels)
	}
}

// cluster-autoscaler compares labels, the seal among them, to find similar node groups.
func TestEqualMachinesGiveEqualSeals(t *testing.T) {
	seal := func(name string) string {
		value, _ := plan.Lookup(synced(testMachine(t, name), relatedFacts{}, testNode(name, "")), plan.SealKey("test"))
		return value
	}
	if a, b := seal("a"), seal("b"); a == "" || a != b {
		t.Errorf("the seals are %q and %q", a, b)
	}
}

func TestRevisionsCompareAsNumbers(t *testing.T) {
	for revisions, want := range map[[2]string]fact{
		{"9", "10"}: {holds: true}, {"", "1"}: {holds: true}, {"2", "2"}: {}, {"3", ""}: {}, {"x", "1"}: {fault: true},
	} {
		got := lowerRevision(&related{relatedFields: relatedFields{revision: revisions[0]}}, &related{relatedFields: relatedFields{revision: revisions[1]}})
		if got.holds != want.holds || got.fault != want.fault || got.fault != (got.unknown != "") {
			t.Errorf("%q gave %+v", revisions, got)
		}
	}
}

func TestTheContractLabelPicksTheVersion(t *testing.T) {
	crd := &kube.CRD{Served: []string{"v9"}, Storage: "v8"}
	crd.Labels = map[string]string{"cluster.x-k8s.io/v1beta1": "v1", "cluster.x-k8s.io/v1beta2": "v2_v3"}
	if got, want := contractVersions(crd), []string{"v3", "v2", "v1", "v8", "v9"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
