package writer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/labelsync/labelsync/integration/harness"
	testkube "github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/kube/fields"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/plan/plantest"
)

func TestMain(m *testing.M) { harness.Main(m) }

func start(t *testing.T) (*harness.Cluster, *Writer) {
	cluster := harness.NewCluster(t)
	config, err := kube.LoadConfig(cluster.Kubeconfig(testkube.User{Name: "writer", Groups: []string{"system:masters"}}))
	harness.Must(t, err)
	w, err := New(config)
	harness.Must(t, err)
	return cluster, w
}

// The API server must end up with exactly what the plan says, whatever managedFields claim.
func TestTheServerDoesWhatThePlanSays(outer *testing.T) {
	cluster, w := start(outer)
	ctx, nodes := outer.Context(), cluster.Client.CoreV1().Nodes()
	patchTypes := map[types.PatchType]int{}
	rapid.Check(outer, func(t *rapid.T) {
		must := func(node *corev1.Node, err error) *corev1.Node {
			if err != nil {
				t.Fatal(err)
			}
			return node
		}
		node := must(nodes.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{GenerateName: "node-"}}, metav1.CreateOptions{}))
		for round := range 5 {
			node = plantest.Edit(t, node)
			node.ManagedFields = tamper(t, node.ManagedFields)
			node = must(nodes.Update(ctx, node, metav1.UpdateOptions{FieldManager: "kubectl"}))
			in := plantest.Next(t, node, round)
			if rapid.IntRange(0, 3).Draw(t, "all gone") == 0 {
				for i := range in.Sources {
					in.Sources[i] = plan.Source{ID: in.Sources[i].ID, State: plan.Active}
				}
			}
			result, err := w.Write(ctx, in)
			if err != nil || len(result.Refused) > 0 {
				t.Fatal(err, result.Refused)
			}
			patchType, body, _ := newRequest(in, result.Plan).encode()
			patchTypes[patchType]++
			node = must(nodes.Get(ctx, node.Name, metav1.GetOptions{}))
			ignored := cmpopts.IgnoreFields(metav1.ObjectMeta{}, "ResourceVersion", "ManagedFields")
			if diff := cmp.Diff(plan.Compute(in).After(in), node, ignored, cmpopts.EquateEmpty()); diff != "" {
				managed, _ := json.Marshal(in.Node.ManagedFields)
				t.Fatalf("%s %s\nover %s\n%s", patchType, body, managed, diff)
			}
		}
	})
	if patchTypes[types.ApplyPatchType] == 0 || patchTypes[types.MergePatchType] == 0 {
		outer.Errorf("both kinds of write should have been used: %v", patchTypes)
	}
}

// tamper does what a Node's own credentials can do to managedFields.
func tamper(t *rapid.T, entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	isOurs := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == plantest.Instance }
	entries = slices.Clone(entries)
	switch rapid.IntRange(0, 7).Draw(t, "tampering") {
	case 1:
		entries = slices.DeleteFunc(entries, isOurs)
	case 2, 3:
		entries = slices.DeleteFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return !isOurs(entry) })
	case 4:
		forged, _ := fields.Applied(plantest.Instance, rapid.SliceOfN(rapid.SampledFrom(plantest.Keys), 1, 4).Draw(t, "forged"))
		entries = []metav1.ManagedFieldsEntry{forged}
	case 5:
		forged, _ := fields.Applied(plantest.Instance, nil)
		forged.FieldsV1 = metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{}},"f:spec":{".":{},"f:taints":{}}}`)
		entries = []metav1.ManagedFieldsEntry{forged}
	}
	if len(entries) == 0 {
		return make([]metav1.ManagedFieldsEntry, 1)
	}
	return entries
}

func inputFor(node *corev1.Node, keys ...plan.Key) plan.Input {
	source := plan.Source{ID: plan.SourceID{Kind: plan.Rule, Name: "r"}, State: plan.Active, Adopt: true}
	for _, key := range keys {
		source.Wants = append(source.Wants, plan.Want{Entry: plan.Entry{Key: key}})
	}
	return plan.Input{Instance: plantest.Instance, Node: node, Prior: plan.ReadRecord(node, plantest.Instance, ""), Sources: []plan.Source{source}}
}

func TestAWriteLandsOnlyOnItsOwnVersion(t *testing.T) {
	cluster, w := start(t)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}
	cluster.Create(node)
	in := inputFor(cluster.Node("node"), plan.CordonKey())
	requireStale := func(when string) {
		if _, err := w.Write(t.Context(), in); !errors.Is(err, ErrStale) {
			t.Errorf("%s: got %v, want ErrStale", when, err)
		}
	}
	in.Node = cluster.Node("node")
	cluster.EditNode("node", func(node *corev1.Node) { node.Labels = map[string]string{"a": "b"} })
	requireStale("after an edit")
	in.Node = cluster.Node("node")
	cluster.Delete(node)
	requireStale("after a deletion")
	cluster.Create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}})
	requireStale("after a new registration")
}

func TestOnlyTheRefusedEntriesAreLeftOut(t *testing.T) {
	cluster, w := start(t)
	cluster.Create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}})
	cluster.DenyNodeWrites(`has(object.metadata.labels) && object.metadata.labels.exists(key, key in ['l2', 'l7'])`)
	var keys []plan.Key
	for i := range 9 {
		keys = append(keys, plan.LabelKey(fmt.Sprint("l", i)))
	}
	result, err := w.Write(t.Context(), inputFor(cluster.Node("node"), keys...))
	harness.Must(t, err)
	for i, key := range keys {
		_, present := plan.Lookup(cluster.Node("node"), key)
		if denied := i == 2 || i == 7; present == denied || (result.Refused[key] != "") != denied {
			t.Errorf("%s: present=%v, refused=%q", key, present, result.Refused[key])
		}
	}
}
