package check

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
)

func TestEveryFieldOfTheAPIHasACheck(t *testing.T) {
	var names []string
	for _, f := range reflect.VisibleFields(reflect.TypeFor[v1alpha1.Check]()) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous || slices.Contains([]string{"not", "for", "anyOf"}, name) { // these are spec.Term's
			continue
		}
		names = append(names, name)
		var stated v1alpha1.Check
		if value := reflect.ValueOf(&stated).Elem().FieldByIndex(f.Index); value.Kind() == reflect.String {
			value.SetString("true")
		} else {
			value.Set(reflect.New(f.Type.Elem()))
		}
		var compiledBy []string
		for _, checkType := range checkTypes {
			if checkType.compile(NewCompiler(nil), field.NewPath(name), stated.BasicCheck) != nil {
				compiledBy = append(compiledBy, checkType.field)
			}
		}
		if !slices.Equal(compiledBy, []string{name}) {
			t.Errorf("the field %s is compiled by %q: checkTypes needs one line for it, under its name", name, compiledBy)
		}
	}
	if !slices.Equal(names, Fields()) {
		t.Errorf("checkTypes has %q, and the API %q", Fields(), names)
	}
}

func compile(t *testing.T, text string) Check {
	t.Helper()
	var stated v1alpha1.BasicCheck
	if err := yaml.UnmarshalStrict([]byte(text), &stated); err != nil {
		t.Fatal(err)
	}
	c := NewCompiler(nil)
	checks := c.Compile(field.NewPath("when"), stated)
	if len(checks) != 1 || len(c.Errors) > 0 {
		t.Fatalf("%s gave %d checks and %v", text, len(checks), c.Errors)
	}
	return checks[0]
}

func TestWhatEachCheckWarnsOf(t *testing.T) {
	for _, c := range []struct{ stated, kubeletInputs, warnings string }{
		{"condition: {type: A}", "condition A", ""},
		{"podReady: {namespace: a, selector: {}}", "the status of its Pods", ""},
		{"podReady: {selector: {}}", "the status of its Pods", `anyone who can run a workload can satisfy "a Pod in any namespace is Ready": name a namespace`},
		{"jobSucceeded: {namespace: a, selector: {}}", "the status of its Pods", ""},
		{"jobSucceeded: {selector: {}}", "the status of its Pods", `anyone who can run a workload can satisfy "a Job in any namespace has succeeded": name a namespace`},
		{"csiDriver: disk", "its CSINode", ""},
		{"drained: true", "the status of its Pods", ""},
	} {
		check := compile(t, c.stated)
		if inputs, warnings := strings.Join(check.KubeletInputs(), ", "), strings.Join(check.Warnings(), ", "); inputs != c.kubeletInputs || warnings != c.warnings {
			t.Errorf("%s has the inputs %q and the warnings %q", c.stated, inputs, warnings)
		}
	}
}

func TestOnlyChecksThatReadTheSameShareAnInformer(t *testing.T) {
	for _, c := range []struct {
		a, b  string
		share bool
	}{
		{"csiDriver: a", "csiDriver: b", true},
		{"podReady: {selector: {}}", "podReady: {selector: {}}", true},
		{"jobSucceeded: {selector: {}}", "jobSucceeded: {selector: {}}", true},
		{"podReady: {selector: {}}", "podReady: {namespace: a, selector: {}}", false},
		{"podReady: {selector: {}}", "jobSucceeded: {selector: {}}", false},
		{"jobSucceeded: {selector: {}}", "jobSucceeded: {nodeLabel: a, selector: {}}", false},
	} {
		if got := slices.Equal(compile(t, c.a).Informers(), compile(t, c.b).Informers()); got != c.share {
			t.Errorf("for %s and %s sharing is %t", c.a, c.b, got)
		}
	}
}
