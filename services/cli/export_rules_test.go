package cli

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/internal/source/rule"
)

func TestALargeExportStaysWithinTheSchema(t *testing.T) {
	nodes := make([]*corev1.Node, 1000)
	for i := range nodes {
		nodes[i] = &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("ip-10-0-%04d.region-1.compute.internal", i), Labels: map[string]string{}},
			Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: "example.com/A_b", Effect: corev1.TaintEffectNoExecute}}},
		}
	}
	for i := range 300 {
		nodes[0].Labels[fmt.Sprint("example.com/", i)] = "x"
	}
	names, tainted, labels := map[string]bool{}, 0, 0
	for _, exported := range exportRules(nodes, keyFilter{prefixes: []string{"example.com/"}}) {
		expression := string(exported.Spec.When[0].Expression)
		if mistakes, _ := rule.ValidateRule(&exported); len(mistakes) > 0 || names[exported.Name] || len(expression) > 8192 || len(exported.Spec.Labels) > 256 {
			t.Errorf("%s is repeated, too large or invalid: %v", exported.Name, mistakes)
		}
		names[exported.Name] = true
		labels += len(exported.Spec.Labels)
		if len(exported.Spec.Taints) > 0 {
			picked := strings.Count(expression, "ip-10")
			if tainted += picked; exported.Spec.Budget.Evict.IntValue() != picked {
				t.Errorf("%s picks %d Nodes with a budget of %s", exported.Name, picked, exported.Spec.Budget.Evict)
			}
		}
	}
	if tainted != len(nodes) || labels != 300 {
		t.Errorf("the rules taint %d Nodes and set %d labels", tainted, labels)
	}
}
