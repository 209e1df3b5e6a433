package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

func TestRuleSchemas(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	mistakes, err := os.ReadFile("../services/internal/source/rule/spec/testdata/mistakes.txt")
	harness.Must(t, err)
	for line := range strings.Lines(string(mistakes)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		parts := strings.SplitN(strings.TrimSpace(line), " | ", 3)
		objects, err := kube.Decode(strings.NewReader(ruleManifest(parts[0], "mistake", parts[2])))
		harness.Must(t, err)
		if err := env.Plane.Create(t.Context(), objects...); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), parts[1]) {
			t.Errorf("%s gave %v, want a refusal that names %s", parts[2], err, parts[1])
		}
	}

	t.Log("the edges of what is allowed pass both the schema and the compiler")
	env.Create(fixture.Node("n"))
	env.StartSync()
	longKey := strings.Repeat("a.", 126) + "a/" + strings.Repeat("B", 63)
	var labels []string
	for i := range 255 {
		labels = append(labels, fmt.Sprintf("%s%03d: ''", longKey[:len(longKey)-3], i))
	}
	edges := applyNodeRule(env, "edges", "nodeSelector: {}, clearAfter: 604800s, when: [{condition: {type: Never}, for: 1.5h30m500ms}], labels: {"+strings.Join(labels, ", ")+"}, "+
		"annotations: {Example.com/Upper: ™}, budget: {evict: 0, fence: unlimited}, "+
		"taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}, {key: "+longKey+", effect: NoSchedule}, {key: "+longKey+", effect: NoExecute}]")
	waitRuleStatus(t, env, edges, "Ready=True Active matched=1 waiting=1")

	t.Log("what kubectl get prints")
	body, err := env.Client.CoreV1().RESTClient().Get().AbsPath("/apis/labelsync.io/v1alpha1/noderules").
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(t.Context())
	harness.Must(t, err)
	var table metav1.Table
	harness.Must(t, json.Unmarshal(body, &table))
	if row := fmt.Sprint(table.Rows[0].Cells); !strings.HasPrefix(row, "[edges True Active 1 1 0 0 ") {
		t.Errorf("the row is %s", row)
	}
}

// `kubectl explain` prints these descriptions.
func TestRuleFieldsAreDescribed(t *testing.T) {
	t.Parallel()
	crds, err := kube.ProductCRDs()
	harness.Must(t, err)
	var walk func(path string, schema apiextensionsv1.JSONSchemaProps)
	walk = func(path string, schema apiextensionsv1.JSONSchemaProps) {
		if schema.Items != nil {
			schema = *schema.Items.Schema
		}
		for name, property := range schema.Properties {
			if property.Description == "" && name != "metadata" {
				t.Errorf("%s.%s has no description", path, name)
			}
			walk(path+"."+name, property)
		}
	}
	for _, crd := range crds {
		walk(crd.Name, *crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
	}
}
