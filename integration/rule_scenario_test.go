package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
)

// ruleManifest takes the spec's fields in YAML's flow style.
func ruleManifest(kind, name, spec string) string {
	return fmt.Sprintf("apiVersion: labelsync.io/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", kind, name, spec)
}

func applyNodeRule(env *harness.Env, name, spec string) kube.Object {
	return env.Apply(ruleManifest("NodeRule", name, spec))[0]
}

func applyNodeGate(env *harness.Env, name, spec string) kube.Object {
	return env.Apply(ruleManifest("NodeGate", name, spec))[0]
}

func ruleRecipe(t *testing.T, name string) string {
	t.Helper()
	manifest, err := os.ReadFile(filepath.Join("..", "deploy", "recipes", "rules", name+".yaml"))
	harness.Must(t, err)
	return string(manifest)
}

// waitRuleStatus returns the status of a rule or gate once it is of the present
// generation, and its summary contains every one of parts.
func waitRuleStatus(t testing.TB, env *harness.Env, object kube.Object, parts ...string) v1alpha1.Status {
	t.Helper()
	var typed struct {
		Status v1alpha1.Status `json:"status"`
	}
	harness.Eventually(t, fmt.Sprintf("the status of %s to show %q", object.GetName(), parts), func() error {
		env.Get(object)
		typed.Status = v1alpha1.Status{}
		harness.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.(*unstructured.Unstructured).Object, &typed))
		s := typed.Status
		ready := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionReady)
		if ready == nil || s.ObservedGeneration != object.GetGeneration() {
			return fmt.Errorf("it is %+v", s)
		}
		summary := fmt.Sprintf("Ready=%s %s matched=%d waiting=%d held=%d conflicting=%d failing=%d %s %q picked=%d ",
			ready.Status, ready.Reason, s.Matched, s.Waiting, s.Held, s.Conflicting, s.Failing, ready.Message, s.Warnings, s.Picked)
		if slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(summary, part) }) {
			return fmt.Errorf("it is %s", summary)
		}
		return nil
	})
	return typed.Status
}

func nodeWithLabel(name, key, value string, taints ...string) *corev1.Node {
	node := fixture.Node(name, taints...)
	node.Labels[key] = value
	return node
}

// kubeletReports sets a condition with the Node's own credentials.
func kubeletReports(t *testing.T, env *harness.Env, node string, condition corev1.NodeCondition) {
	t.Helper()
	patch := fmt.Sprintf(`{"status":{"conditions":[{"type":%q,"status":%q,"lastTransitionTime":%q}]}}`,
		condition.Type, condition.Status, condition.LastTransitionTime.UTC().Format("2006-01-02T15:04:05Z"))
	_, err := env.ClientFor(kube.Kubelet(node)).CoreV1().Nodes().PatchStatus(t.Context(), node, []byte(patch))
	harness.Must(t, err)
}

// agentPod returns a Pod with the label k8s-app=app, bound to the Node.
func agentPod(namespace, app, node string, ready corev1.ConditionStatus) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: app + "-" + node, Labels: map[string]string{"k8s-app": app}},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "agent", Image: "registry.example.com/agent"}}},
		Status: corev1.PodStatus{
			Phase:      corev1.PodRunning,
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()}},
		},
	}
}

func setPodReady(env *harness.Env, pod *corev1.Pod, ready corev1.ConditionStatus) {
	env.EditStatus(pod, func() {
		pod.Status.Conditions[0].Status, pod.Status.Conditions[0].LastTransitionTime = ready, metav1.Now()
	})
}
