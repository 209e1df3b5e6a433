package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/chart"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// objectCRD returns the stand-in for another project's kind.
func objectCRD(t *testing.T, kind string) *kube.CRD {
	t.Helper()
	crds, err := kube.ReadCRDs(os.DirFS("testdata"), "object-crds.yaml")
	harness.Must(t, err)
	return crds[slices.IndexFunc(crds, func(crd *kube.CRD) bool { return crd.Spec.Names.Kind == kind })]
}

// withAggregated adds to rights what Kubernetes's controller would put in the chart's aggregated ClusterRole.
func withAggregated(t *testing.T, env *harness.Env, rights kube.Rights) kube.Rights {
	t.Helper()
	objects, err := chart.Standard.Objects()
	harness.Must(t, err)
	roles, err := chart.Named[rbacv1.ClusterRole](objects, "ClusterRole", "watcher-aggregated")
	harness.Must(t, err)
	bindings, err := chart.Named[rbacv1.ClusterRoleBinding](objects, "ClusterRoleBinding", "watcher-aggregated")
	harness.Must(t, err)
	if len(roles) != 1 || len(roles[0].Rules) > 0 || len(bindings) != 1 || bindings[0].RoleRef.Name != roles[0].Name || bindings[0].Subjects[0].Name != chart.Instance+"-watcher" {
		t.Fatalf("want one role with no rights of its own, bound to the watcher; got %v and %v", roles, bindings)
	}
	selector := metav1.FormatLabelSelector(&roles[0].AggregationRule.ClusterRoleSelectors[0])
	labelled, err := env.Client.RbacV1().ClusterRoles().List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	harness.Must(t, err)
	for _, role := range labelled.Items {
		rights.Cluster = append(rights.Cluster, role.Rules...)
	}
	return rights
}

func decodeObject(t *testing.T, format string, args ...any) *unstructured.Unstructured {
	t.Helper()
	objects, err := kube.Decode(strings.NewReader("---\n" + fmt.Sprintf(format, args...)))
	harness.Must(t, err)
	return objects[0].(*unstructured.Unstructured)
}

func configMap(namespace, name string, labels fixture.Labels, data map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels}, Data: data}
}

func poolObject(t *testing.T, namespace, name, cluster, tier string, nodes ...string) *unstructured.Unstructured {
	t.Helper()
	ids := make([]string, len(nodes))
	for i, node := range nodes {
		ids[i] = fmt.Sprintf("%q", fixture.ProviderID(node))
	}
	return decodeObject(t, `{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool,
  metadata: {namespace: %s, name: %s, labels: {pool.example.com/tier: %s, other: x}}, spec: {clusterName: %s, providerIDList: [%s]}}`,
		namespace, name, tier, cluster, strings.Join(ids, ", "))
}

func setField(t *testing.T, env *harness.Env, object *unstructured.Unstructured, value any, path ...string) {
	t.Helper()
	env.Edit(object, func() { harness.Must(t, unstructured.SetNestedField(object.Object, value, path...)) })
}
