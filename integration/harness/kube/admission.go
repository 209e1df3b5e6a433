package kube

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	admissionv1beta1 "k8s.io/api/admissionregistration/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/labelsync/labelsync/integration/harness/await"
	"github.com/labelsync/labelsync/integration/harness/binaries"
)

// DenialMessage is what the API server answers to a write that DenyNodeWrites denies.
const DenialMessage = "denied by a test policy"

// policyVersion serves ValidatingAdmissionPolicies, which are beta in the oldest Kubernetes, with the same fields.
func policyVersion() schema.GroupVersion {
	if binaries.Oldest {
		return admissionv1beta1.SchemeGroupVersion
	}
	return admissionv1.SchemeGroupVersion
}

// policyFlags make the API server serve policyVersion.
func policyFlags() []string {
	if binaries.Oldest {
		return []string{"--feature-gates=ValidatingAdmissionPolicy=true", "--runtime-config=" + policyVersion().String() + "=true"}
	}
	return nil
}

func newDenial(name string) (*admissionv1.ValidatingAdmissionPolicy, *admissionv1.ValidatingAdmissionPolicyBinding) {
	named := metav1.ObjectMeta{Name: name}
	policy, binding := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named}, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named}
	policy.SetGroupVersionKind(policyVersion().WithKind("ValidatingAdmissionPolicy"))
	binding.SetGroupVersionKind(policyVersion().WithKind("ValidatingAdmissionPolicyBinding"))
	return policy, binding
}

// DenyNodeWrites makes admission refuse every update of a Node, by anyone but
// Admin, for which the CEL expression over object and oldObject is true. It
// returns once that is in force, with the name to pass to LiftDenial.
func (c *ControlPlane) DenyNodeWrites(ctx context.Context, expression string) (string, error) {
	name := "deny-" + strings.ToLower(rand.Text())
	rule := func(operation admissionv1.OperationType, resource string, names ...string) admissionv1.NamedRuleWithOperations {
		return admissionv1.NamedRuleWithOperations{ResourceNames: names, RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{operation},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
		}}
	}
	policy, binding := newDenial(name)
	// The policy also refuses a ConfigMap of its own name, which shows whether it is in force.
	policy.Spec = admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{
			rule(admissionv1.Update, "nodes"), rule(admissionv1.Create, "configmaps", name),
		}},
		Validations: []admissionv1.Validation{{
			Expression: fmt.Sprintf("request.resource.resource == 'nodes' && (request.userInfo.username == %q || !(%s))", Admin.Name, expression),
			Message:    DenialMessage,
		}},
	}
	binding.Spec = admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}
	if err := c.Create(ctx, policy, binding); err != nil {
		return "", err
	}
	return name, await.Until(ctx, "the denial to be in force", func() error {
		err := c.probeDenial(ctx, name)
		switch {
		case err == nil:
			return errors.New("writes are still admitted")
		case strings.Contains(err.Error(), DenialMessage):
			return nil
		default:
			return err
		}
	})
}

// LiftDenial undoes DenyNodeWrites, and returns once writes are admitted again.
func (c *ControlPlane) LiftDenial(ctx context.Context, name string) error {
	policy, binding := newDenial(name)
	if err := c.Delete(ctx, binding, policy); err != nil {
		return err
	}
	return await.Until(ctx, "the denial to end", func() error { return c.probeDenial(ctx, name) })
}

func (c *ControlPlane) probeDenial(ctx context.Context, name string) error {
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := c.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}
