package blank

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestBlanks(t *testing.T) {
	for _, c := range []struct{ stored, applied, want string }{
		{stored: "nodeSelector: {matchLabels: {gpu: , a: b}}", want: "spec.nodeSelector.matchLabels[gpu]"},
		{stored: "nodeSelector: {matchLabels: }", want: "spec.nodeSelector.matchLabels"},
		{stored: "nodeSelector: {matchExpressions: [{key: a, operator: In, values: [b, null]}]}", want: "spec.nodeSelector.matchExpressions[0].values[1]"},
		{stored: "labels: {a: }, annotationsFrom: {b: }", want: "spec.annotationsFrom[b] spec.labels[a]"},
		{stored: "pick: , when: [{object: {kind: A, node: }}]", want: "spec.pick spec.when[0].object.node"},
		{stored: "nodeSelector: {matchLabels: {pick: a, object: ''}, matchExpressions: }, labels: , when: , clearAfter: "},

		{stored: "nodeSelector: {matchLabels: {}}", applied: "nodeSelector: {matchLabels: {gpu: }}", want: "spec.nodeSelector.matchLabels[gpu]"},
		{stored: "nodeSelector: {}", applied: "nodeSelector: {matchLabels: }, labels: {a: }", want: "spec.labels[a] spec.nodeSelector.matchLabels"},
		{stored: "until: [{anyOf: [{podReady: {selector: {}}}]}]", applied: "until: [{anyOf: [{podReady: {selector: {matchLabels: {a: }}}}]}]", want: "spec.until[0].anyOf[0].podReady.selector.matchLabels[a]"},
		{stored: "type: a", applied: "type: a, match: , ttl: ", want: "spec.match"},

		// The annotation is out of date after `kubectl patch`.
		{stored: "nodeSelector: {matchLabels: {gpu: ''}}", applied: "nodeSelector: {matchLabels: {gpu: }}"},
		{stored: "nodeSelector: {matchExpressions: [{key: a, operator: Exists}]}", applied: "nodeSelector: {matchLabels: }"},
		{stored: "when: []", applied: "when: [{podReady: {selector: {matchLabels: {a: }}}}]"},
	} {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("spec: {"+c.stored+"}"), &object.Object); err != nil {
			t.Fatal(err)
		}
		if c.applied != "" {
			applied, err := yaml.YAMLToJSON([]byte("spec: {" + c.applied + "}"))
			if err != nil {
				t.Fatal(err)
			}
			object.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: string(applied)})
		}
		var got []string
		for _, err := range Errors(Restore(object)) {
			got = append(got, err.Field)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s, applied as %q, has the blanks %q, want %q", c.stored, c.applied, got, c.want)
		}
	}
}
