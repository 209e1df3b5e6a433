package eventrule

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/plan"
)

func compiled(t *testing.T, spec string, fleet bool) *Rule {
	t.Helper()
	text, err := yaml.YAMLToJSON([]byte(spec))
	if err != nil {
		t.Fatal(err)
	}
	return compileStored(storedRule{Name: "r", Spec: text}, fleet)
}

func evaluated(t *testing.T, rule *Rule, data string) []Item {
	t.Helper()
	value, err := expr.FromJSON([]byte(data))
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(rule.Evaluate(Input{Attributes: map[string]string{"subject": "infra/prod"}, Data: value}, &expr.Meter{}))
}

func TestItemsFailOneByOne(t *testing.T) {
	rule := compiled(t, `
forEach: data
match: item.kind == 'disk'
cluster: event.subject
node: {name: item.node}
claimName: item.id
releaseWhen: has(item.over)
labels: {a: fixed}
labelsFrom: {b: item.level}
ttl: 90s
clearAfter: 5m`, true)
	items := evaluated(t, rule, `[
		{"kind":"disk","node":"N1","id":7,"level":3},
		{"kind":"fan"},
		{"kind":"disk","id":1},
		{"kind":"disk","node":"n1","id":7,"over":true},
		{"kind":"disk","node":"n2","id":8,"level":"bad™"}]`)
	if len(items) != 4 {
		t.Fatalf("got %+v", items)
	}
	want := api.Claim{
		Name: "r:n1:7", Cluster: "infra/prod", Node: api.ClaimTarget{Name: "n1"}, TTL: "1m30s",
		Labels: map[string]string{"a": "fixed", "b": "3"}, Annotations: map[string]string{},
	}
	if diff := cmp.Diff(&claim.Set{Claim: want, Invalid: map[plan.Key]string{}}, items[0].Set); diff != "" {
		t.Error(diff)
	}
	if failed := items[1]; failed.Index != 2 || fmt.Sprint(failed.Err) != "node.name: no such key: node" {
		t.Errorf("the item with no Node gave %+v", failed)
	}
	release := &claim.Release{ClaimRelease: api.ClaimRelease{Name: want.Name, Cluster: want.Cluster}, After: 5 * time.Minute}
	if diff := cmp.Diff(release, items[2].Release); diff != "" {
		t.Error(diff)
	}
	if partial := items[3]; len(partial.Faults) != 1 || len(partial.Set.Labels) != 1 || !strings.Contains(partial.Set.Invalid[plan.LabelKey("b")], "bad™") {
		t.Errorf("the item with a bad value gave %+v", partial.Set)
	}
}

func TestMistakesBreakTheRule(t *testing.T) {
	for spec, says := range map[string]string{
		`{node: {name: "data."}}`:                                      "spec.node.name: 1:6",
		`{node: {name: data}, match: "'yes'"}`:                         "spec.match: 1:1: the result has type string",
		`{node: {name: data}, forEach: item}`:                          "spec.forEach: 1:1: undeclared reference to 'item'",
		`{node: {name: data}, cluster: data}`:                          "only for a fleet",
		`{node: {name: data}, labelsFrom: {kubernetes.io/os: "data"}}`: "reserved",
		`{node: {name: data}, unless: data}`:                           `unknown field "unless"`,
	} {
		items := evaluated(t, compiled(t, spec, false), `"n"`)
		if len(items) != 1 || !strings.Contains(fmt.Sprint(items[0].Err), says) {
			t.Errorf("%s gave %+v, want a failure with %q", spec, items, says)
		}
	}
	if err := compiled(t, `{node: {name: data}}`, true).Err; !strings.Contains(fmt.Sprint(err), "required in a fleet") {
		t.Errorf("a fleet's rule with no cluster gave %v", err)
	}
}

func TestCostIsLimitedForEachRunAndEachRequest(t *testing.T) {
	rule := compiled(t, `{forEach: data, match: "data.all(a, data.all(b, a == b))", node: {name: "'n'"}}`, false)
	items := evaluated(t, rule, "["+strings.Repeat("0,", 499)+"0]")
	if first, last := fmt.Sprint(items[0].Err), items[len(items)-1].Err; !strings.Contains(first, "cost limit") || !errors.Is(last, errRequestCost) {
		t.Errorf("the first item gave %s, and the last %v", first, last)
	}
}

func TestClaimNamesAreStableAndDistinct(t *testing.T) {
	if got := nameOf("r", api.ClaimTarget{ProviderID: "aws:///a/i-1"}, ""); got != "r:aws-a-i-1@59ec4d9bcf13614ae8b2" {
		t.Errorf("got %s: live claims have the old name", got)
	}
	long := strings.Repeat("x", 253)
	seen := map[string]bool{}
	for _, parts := range [][3]string{{"r", "a", "b"}, {"r", "a:b", ""}, {"r", "a/b", ""}, {"r", "a", "\x1b"}, {long, long, long}, {long, long, "y" + long}} {
		name := nameOf(parts[0], api.ClaimTarget{ProviderID: parts[1]}, parts[2])
		if err := claim.ValidateRelease(api.ClaimRelease{Name: name}); err != nil || seen[name] {
			t.Errorf("%q is named %q, which is taken or invalid: %v", parts, name, err)
		}
		seen[name] = true
	}
}
