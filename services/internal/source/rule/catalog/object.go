package catalog

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// Type is NodeRules or NodeGates.
type Type struct {
	Plural   string
	Source   plan.SourceKind
	Resource schema.GroupVersionResource
	compile  func(*object) (*spec.Rule, error)
}

// The types.
var (
	NodeRules = Type{"NodeRules", plan.Rule, v1alpha1.GroupVersion.WithResource("noderules"), func(o *object) (*spec.Rule, error) {
		rule := &v1alpha1.NodeRule{ObjectMeta: o.ObjectMeta}
		err := decodeStrictly(o.spec, &rule.Spec)
		return spec.CompileRule(rule), err
	}}
	NodeGates = Type{"NodeGates", plan.NodeGate, v1alpha1.GroupVersion.WithResource("nodegates"), func(o *object) (*spec.Rule, error) {
		gate := &v1alpha1.NodeGate{ObjectMeta: o.ObjectMeta}
		err := decodeStrictly(o.spec, &gate.Spec)
		return spec.CompileGate(gate), err
	}}
)

// decodeStrictly refuses a field from a newer CRD: a rule must not run with a restriction left out.
func decodeStrictly[T any](content map[string]any, into *T) error {
	return runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(content, into, true)
}

// object is a cached NodeRule or NodeGate. Its spec is decoded only when its generation is new.
type object struct {
	metav1.ObjectMeta
	spec   map[string]any
	status v1alpha1.Status
}

func trim(raw *unstructured.Unstructured) *object {
	o := &object{ObjectMeta: kube.Identity(raw)}
	o.Labels, o.Generation = raw.GetLabels(), raw.GetGeneration()
	o.spec, _ = raw.Object["spec"].(map[string]any)
	if status, found := raw.Object["status"].(map[string]any); found {
		// A status that does not decode differs from the wanted one, and is replaced.
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(status, &o.status)
	}
	return o
}

func (t Type) entryOf(o *object) Entry {
	rule, err := t.compile(o)
	if err != nil {
		rule.Errors = field.ErrorList{field.Invalid(field.NewPath("spec"), field.OmitValueType{}, err.Error())}
	}
	return Entry{Rule: rule, UID: o.UID, Generation: o.Generation}
}
