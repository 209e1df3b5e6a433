package eval

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

const (
	fromMachine = "{from: machine.map, prefix: in/, as: out/}"
	copying     = "nodeSelector: {}, copyLabels: [" + fromMachine + "]"
)

// copyFrom gives the Machine these JSON fields, plans, and requires these labels.
func (s *scenario) copyFrom(fields, want string) {
	s.t.Helper()
	s.machine.JSON = func() ([]byte, error) { return []byte("{" + fields + "}"), nil }
	s.after(0, false)
	s.wantLabels(want)
}

func (s *scenario) wantLabels(want string) {
	s.t.Helper()
	got := maps.Clone(s.node.Labels)
	delete(got, plan.SealKey("i").Name)
	if text := labels.Set(got).String(); text != want {
		s.t.Errorf("the labels are %q, want %q", text, want)
	}
}

// wantNotes requires the notes of the last evaluation and its plan, as "REASON: TEXT", to contain these in order.
func (s *scenario) wantNotes(want ...string) {
	s.t.Helper()
	result := plan.Compute(plan.Input{Instance: "i", Node: s.node, Prior: plan.ReadRecord(s.node, "i", ""), Sources: s.found.Sources})
	var got []string
	for _, note := range plan.LimitNotes(append(result.Notes, s.found.Notes...)) {
		got = append(got, fmt.Sprintf("%s: %s", note.Reason, note))
	}
	if !slices.EqualFunc(got, want, strings.Contains) {
		s.t.Errorf("the notes are %.2000q, want %q", got, want)
	}
}

func TestCopiedLabelsFollowTheMap(t *testing.T) {
	s := newScenario(t, copying)
	s.node.Labels = map[string]string{"out/foreign": "x"}
	s.copyFrom(`"map": {"in/a": "1", "in/b": 2, "other/c": "3"}`, "out/a=1,out/b=2,out/foreign=x")
	s.copyFrom(`"map": {"in/a": "new"}`, "out/a=new,out/foreign=x")
	s.edit("nodeSelector: {}, copyLabels: [{from: machine.map, prefix: in/}]")
	s.copyFrom(`"map": {"in/a": "new"}`, "in/a=new,out/foreign=x")
	s.copyFrom(`"map": {}`, "out/foreign=x")
	s.wantNotes()
}

func TestABadCopiedKeySpoilsOnlyItself(t *testing.T) {
	s := newScenario(t, "nodeSelector: {}, copyLabels: [{from: machine.map, prefix: in/, as: kubernetes.io/}]")
	s.copyFrom(`"map": {"in/list": "1", "in/text": "1"}`, "kubernetes.io/list=1,kubernetes.io/text=1")
	s.copyFrom(`"map": {"in/good": "2", "in/list": [], "in/os": "x", "in/text": "a b", "in/`+strings.Repeat("z", 1<<20)+`": "x"}`,
		"kubernetes.io/good=2,kubernetes.io/list=1,kubernetes.io/text=1")
	s.wantNotes("kubernetes.io/list: the result has type list", "reserved for the kubelet", `"a b" is not a valid value`, "is not a valid key")
	if slices.ContainsFunc(s.found.Sources[0].Wants, func(w plan.Want) bool { return len(w.Key.Name) > maxKeyRunes }) {
		t.Error("a report would quote the whole of a long key")
	}
}

func TestAFailingCopyKeepsItsOwnLabels(t *testing.T) {
	s := newScenario(t, "nodeSelector: {}, copyLabels: ["+fromMachine+", {from: machine.second, prefix: b/}]")
	s.copyFrom(`"second": {"b/x": "1"}`, "b/x=1")
	s.wantNotes("InvalidEntry: rule/r: copyLabels[0]: no such key: map")
	if len(s.found.GateHolds) == 0 {
		t.Error("gates open without the labels")
	}
	s.copyFrom(`"map": {"in/a": "1"}, "second": {"b/x": "1"}`, "b/x=1,out/a=1")
	s.copyFrom(`"map": null, "second": {"b/y": "2"}`, "b/y=2,out/a=1")
	s.wantNotes("copyLabels[0]: the result has type null_type")

	s.machine.Unknown = "forbidden"
	s.copyFrom("", "b/y=2,out/a=1")
	if s.wantNotes(); len(s.found.GateHolds) == 0 {
		t.Error("gates open while the Machine is unknown")
	}
}

func TestNamedKeysAndEarlierCopiesWin(t *testing.T) {
	s := newScenario(t, "nodeSelector: {}, labels: {out/a: fixed}, labelsFrom: {out/b: \"'computed'\", out/c: optional.none()}, "+
		"copyLabels: ["+fromMachine+", {from: machine.second, prefix: out/}]")
	const second, want = `"second": {"out/d": "2", "out/e": "2"}`, "out/a=fixed,out/b=computed,out/d=1,out/e=2"
	s.copyFrom(`"map": {"in/a": "1", "in/b": "1", "in/c": "1", "in/d": "1"}, `+second, want)
	s.wantNotes()
	s.copyFrom(second, want)
}

func TestCopiedLabelsStayForClearAfter(t *testing.T) {
	s := newScenario(t, copying+", when: [{expression: has(machine.map)}], clearAfter: 1m")
	s.copyFrom(`"map": {"in/a": "1"}`, "out/a=1")
	s.copyFrom("", "out/a=1")
	s.after(time.Minute, false)
	s.wantLabels("")
}

func TestACopyPastTheLimitChangesNothing(t *testing.T) {
	keys := func(count int, value string) (fields, want string) {
		var pairs, all []string
		for i := range count {
			pairs, all = append(pairs, fmt.Sprintf(`"in/%03d": %q`, i, value)), append(all, fmt.Sprintf("out/%03d=%s", i, value))
		}
		return `"map": {` + strings.Join(pairs, ",") + "}", strings.Join(all, ",")
	}
	s := newScenario(t, copying)
	s.others = []plan.Source{{ID: plan.SourceID{Kind: plan.Rule, Name: "z"}, State: plan.Active, Wants: []plan.Want{{Entry: plan.Entry{Key: plan.LabelKey("z")}}}}}
	atLimit, want := keys(spec.MaxCopiedLabels, "old")
	s.copyFrom(atLimit, want+",z=")
	pastLimit, _ := keys(spec.MaxCopiedLabels+1, "new")
	s.copyFrom(pastLimit, want+",z=")
	s.wantNotes("more than 256 labels")
}

func TestAnEmptyOptionalIsNotWanted(t *testing.T) {
	s := newScenario(t, "nodeSelector: {}, labelsFrom: {a: 'machine.?a'}, annotationsFrom: {a: 'machine.?a'}")
	s.copyFrom(`"a": "1"`, "a=1")
	s.copyFrom(`"a": null`, "a=1")
	s.wantNotes("annotation a: the result has type null_type", "label a: the result has type null_type")
	s.copyFrom("", "")
	if s.wantNotes(); len(s.node.Annotations) > 0 {
		t.Errorf("the annotations are %v", s.node.Annotations)
	}
}

func TestAValueThatLosesAllItsTextIsSetAndReported(t *testing.T) {
	s := newScenario(t, "nodeSelector: {}, labelsFrom: {room: labelValue(machine.room)}")
	s.copyFrom(`"room": "北京"`, "room=")
	s.wantNotes("EmptyValue: rule/r: label room: ")
	s.copyFrom(`"room": "hall b"`, "room=hall-b")
	s.wantNotes()
}
