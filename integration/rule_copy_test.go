package integration

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

func TestNodeCannotSteerProtectedLabelsThroughACopy(t *testing.T) {
	t.Parallel()
	const row, paused = "node-restriction.kubernetes.io/row", "labelsync.node-restriction.kubernetes.io/paused"
	env := harness.New(t)
	machine, guarded := joinGuarded(env, "n")
	env.Edit(machine, func() { machine.Labels["rack.example.com/row"] = "7" })
	fromMachine := applyNodeRule(env, "machine", "nodeSelector: {}, when: [{expression: machine != null}], "+
		"copyLabels: [{from: machine.metadata.labels, prefix: rack.example.com/, as: node-restriction.kubernetes.io/}]")
	fromNode := applyNodeRule(env, "node", "nodeSelector: {}, copyLabels: [{from: node.metadata.annotations, prefix: wish.example.com/, as: example.com/}]")
	// Without a '/', the Node chooses the domain.
	careless := applyNodeRule(env, "careless", "nodeSelector: {}, copyLabels: [{from: node.metadata.annotations, prefix: labelsync.node}]")
	env.StartSync()
	synced := env.WaitNode("n", guarded, is.Labelled(row, "7"))
	waitRuleStatus(t, env, careless, "can give protected labels through copyLabels[0] on inputs that a kubelet can write: node.metadata.annotations")
	for _, rule := range []kube.Object{fromMachine, fromNode} {
		if status := waitRuleStatus(t, env, rule, "Ready=True Active"); len(status.Warnings) > 0 {
			t.Errorf("%s has warnings: %q", rule.GetName(), status.Warnings)
		}
	}

	harness.Must(t, editAsKubelet(t, env, "n", func(node *corev1.Node) {
		node.Labels["rack.example.com/row"] = "1"
		for _, key := range []string{"wish.example.com/granted", paused, sealLabel} {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, "x")
		}
		node.Annotations["wish.example.com/bad"] = "x," + row + "=1"
	}))
	env.WaitNode("n", is.Labelled("example.com/granted", "x"))
	env.WaitReport("n", "InvalidEntry", paused)
	harness.Must(t, editAsKubelet(t, env, "n", func(node *corev1.Node) { delete(node.Annotations, "wish.example.com/granted") }))
	env.WaitNode("n", is.NotLabelled("example.com/granted"))
	env.CheckAlways(synced, guarded, is.Labelled(row, "7"), is.NotLabelled(paused), is.NotLabelled("example.com/bad"))

	env.Edit(machine, func() { delete(machine.Labels, "rack.example.com/row") })
	env.WaitNode("n", guarded, is.NotLabelled(row))
}
