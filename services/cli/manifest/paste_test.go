package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
)

func TestPastedRulesNameTheCauseAndItsLine(t *testing.T) {
	// The tab on line 8 and the no-break spaces on lines 7 and 9 are harmless.
	const rule = "kind: A\n---\nkind: NodeRule\nspec:\n  annotations:\n    a: |\n      5\u00a0kW\n      \tindented\n  # a\u00a0remark\n" +
		"  labels:\n    b: c\n  taints:\n  - key: d\n    effect: NoSchedule\n"
	const tab, space, fence = " is indented with a tab: use spaces", " has a no-break space: use a plain one", " is a Markdown fence: remove it"
	with := func(old, written string) string { return strings.Replace(rule, old, written, 1) }
	for text, want := range map[string]string{
		rule:                                     "<nil>",
		with("    b", "\t\tb"):                   "line 11" + tab,
		with("    effect", "  \teffect"):         "line 14" + tab,
		with("key: d", "key:\u00a0d"):            "line 13" + space,
		with("b: c", "b:\u00a0c"):                "line 11" + space,
		with("    b", "  \u00a0\u00a0b"):         "line 11" + space,
		with("  labels", "\u00a0\u00a0labels"):   "line 10" + space,
		"```yaml\n" + rule:                       "line 1" + fence,
		rule + "```\n":                           "line 15" + fence,
		jsonB + "\n```\n":                        "line 4" + fence,
		with("    b", "\t\tb") + "```\n":         "line 11" + tab + "; line 15" + fence,
		with("labels", "lables"):                 `unknown field "spec.lables"`,
		with("labels:\n", "la\u00a0bels:\n"):     "line 10" + space,
		with("key: d", "key: d: e"):              "(line 3): yaml: line 13: mapping values are not allowed in this context",
		"{\n\u00a0\u00a0\"kind\": \"NodeRule\"}": "line 2" + space,
	} {
		objects, err := Parse("f", strings.NewReader(text))
		if err == nil {
			_, err = Decode[v1alpha1.NodeRule](objects[len(objects)-1])
		}
		if !strings.HasSuffix(fmt.Sprint(err), want) {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestANoBreakSpaceInAnExpressionHasItsLine(t *testing.T) {
	objects, err := Parse("f", strings.NewReader("kind: NodeRule\nspec:\n  annotations:\n    power: 5\u00a0kW\n  labelsFrom:\n    sum: a\u00a0+ b\n"))
	if err != nil {
		t.Fatal(err)
	}
	if err := objects[0].Errorf("spec.labelsFrom[sum]: token recognition error at: '\u00a0'"); !strings.Contains(err.Error(), "line 6 has a no-break space") {
		t.Errorf("got %v", err)
	}
}
