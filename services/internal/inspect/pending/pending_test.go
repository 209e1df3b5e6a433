package pending

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func node(name string, taints ...string) *corev1.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"os": strings.TrimRight(name, "12")}}}
	for _, text := range taints {
		key, effect, _ := strings.Cut(text, ":")
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffect(effect)})
		n.Spec.Unschedulable = n.Spec.Unschedulable || key == corev1.TaintNodeUnschedulable
	}
	return n
}

func TestFindBlock(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		NodeSelector: map[string]string{"os": "linux"},
		Tolerations:  []corev1.Toleration{{Key: "tolerated", Operator: corev1.TolerationOpExists}},
	}}
	for name, c := range map[string]struct {
		nodes []*corev1.Node
		want  string
	}{
		"one Node is open":           {[]*corev1.Node{node("linux1", "a:NoExecute"), node("linux2", "tolerated:NoSchedule", "b:PreferNoSchedule")}, ""},
		"no Node is selected":        {[]*corev1.Node{node("windows", "a:NoSchedule")}, ""},
		"the open one is not for it": {[]*corev1.Node{node("windows"), node("linux1", "a:NoSchedule")}, "linux1 taint a:NoSchedule"},
		"a cordon counts once":       {[]*corev1.Node{node("linux1", corev1.TaintNodeUnschedulable+":NoSchedule")}, "linux1 cordon"},
		"a sound Node comes first": {
			[]*corev1.Node{node("linux1", corev1.TaintNodeNotReady+":NoSchedule"), node("linux2", "a:NoSchedule", "b:NoExecute")},
			"linux2 taint a:NoSchedule taint b:NoExecute",
		},
	} {
		block, blocked := FindBlock(pod, nil, c.nodes, "labelsync")
		got := block.Node
		for _, obstacle := range block.Obstacles {
			got += fmt.Sprint(" ", obstacle.Key)
		}
		if got != c.want || blocked != (c.want != "") {
			t.Errorf("%s: got %q (%t), want %q", name, got, blocked, c.want)
		}
	}
}
