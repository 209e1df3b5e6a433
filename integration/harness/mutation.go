package harness

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/harness/await"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// MutateNodeWrites makes admission apply a JSON patch to every update of a Node by anyone
// but the test. The patch is a CEL list of JSONPatch over object and oldObject.
// It returns once that is in force, which lasts until lift or the end of the test.
func (c *Cluster) MutateNodeWrites(patch string) (lift func()) {
	c.t.Helper()
	c.NeedKubernetes("1.36", "a MutatingAdmissionPolicy")
	named := metav1.ObjectMeta{Name: "mutate-" + strings.ToLower(rand.Text())}
	rule := func(operation admissionv1.OperationType, resource string, names ...string) admissionv1.NamedRuleWithOperations {
		return admissionv1.NamedRuleWithOperations{ResourceNames: names, RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{operation},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
		}}
	}
	// The policy also marks a ConfigMap of its own name, which shows whether it is in force.
	expression := fmt.Sprintf(`request.resource.resource != 'nodes' ? [JSONPatch{op: 'add', path: '/immutable', value: true}]
		: request.userInfo.username == %q ? [] : (%s)`, kube.Admin.Name, patch)
	policy := &admissionv1.MutatingAdmissionPolicy{ObjectMeta: named, Spec: admissionv1.MutatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{
			rule(admissionv1.Update, "nodes"), rule(admissionv1.Create, "configmaps", named.Name),
		}},
		Mutations:          []admissionv1.Mutation{{PatchType: admissionv1.PatchTypeJSONPatch, JSONPatch: &admissionv1.JSONPatch{Expression: expression}}},
		ReinvocationPolicy: admissionv1.NeverReinvocationPolicy,
	}}
	binding := &admissionv1.MutatingAdmissionPolicyBinding{ObjectMeta: named, Spec: admissionv1.MutatingAdmissionPolicyBindingSpec{PolicyName: named.Name}}
	// The test's own context has ended by the time of its cleanup.
	ctx := context.WithoutCancel(c.t.Context())
	waitInForce := func(want bool) {
		Must(c.t, await.Until(ctx, "the mutating policy to come or go", func() error {
			probe, err := c.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(ctx, &corev1.ConfigMap{ObjectMeta: named}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if err == nil && (probe.Immutable != nil) != want {
				return fmt.Errorf("in force: %v", !want)
			}
			return err
		}))
	}
	c.Create(policy, binding)
	lift = sync.OnceFunc(func() {
		Must(c.t, c.Plane.Delete(ctx, binding, policy))
		waitInForce(false)
	})
	c.t.Cleanup(lift)
	waitInForce(true)
	return lift
}
