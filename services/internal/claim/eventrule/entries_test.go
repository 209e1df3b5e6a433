package eventrule

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/plan"
)

func checkFailures(t *testing.T, got []error, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(err error, part string) bool { return strings.Contains(fmt.Sprint(err), part) }) {
		t.Errorf("the failures are %q, want %q", got, want)
	}
}

func TestAnEmptyOptionalLeavesItsEntryOut(t *testing.T) {
	item := evaluated(t, compiled(t, `
node: {name: "'n'"}
labelsFrom: {absent: "item.?absent", present: "item.?room.optMap(r, labelValue(r))", nothing: item.nothing}
annotationsFrom: {absent: "item.?absent", present: "item.?room"}`, false), `{"room": "北京", "nothing": null}`)[0]
	if !maps.Equal(item.Set.Labels, map[string]string{"present": ""}) || !maps.Equal(item.Set.Annotations, map[string]string{"present": "北京"}) {
		t.Errorf("got %+v", item.Set)
	}
	if keys := slices.Collect(maps.Keys(item.Set.Invalid)); !slices.Equal(keys, []plan.Key{plan.LabelKey("nothing")}) {
		t.Errorf("the entries that keep their old values are %v, want only the null", keys)
	}
	checkFailures(t, item.Faults, `labelsFrom["nothing"]: the result has type null`, `labelsFrom["present"]: labelValue("北京") keeps none`)
}

func TestCopyLabels(t *testing.T) {
	rule := compiled(t, `
forEach: data
node: {name: "'n'"}
labels: {x/fixed: rule}
labelsFrom: {x/omitted: "item.?absent"}
copyLabels: [{from: item.tags, prefix: "k8s:", as: x/}, {from: item.tags, prefix: x/}, {from: item.tags, prefix: kubernetes.io/}]`, false)
	var many []string
	for i := range claim.MaxEntries {
		many = append(many, fmt.Sprintf(`"x/%d": ""`, i))
	}
	items := evaluated(t, rule, `[
		{"tags": {"k8s:a": "first", "x/a": "second", "x/b": 7, "other": "no", "k8s:fixed": "no", "k8s:omitted": "no",
			"k8s:bad key": "no", "k8s:list": [], "k8s:value": "a b", "kubernetes.io/os": "no"}},
		{}, {"tags": null}, {"tags": {`+strings.Join(many, ",")+`}}, {"tags": {`+strings.Join(many[1:], ",")+`}}]`)
	set := items[0].Set
	if diff := cmp.Diff(map[string]string{"x/fixed": "rule", "x/a": "first", "x/b": "7"}, set.Labels); diff != "" {
		t.Error(diff)
	}
	if keys := slices.SortedFunc(maps.Keys(set.Invalid), plan.Key.Compare); !slices.Equal(keys, []plan.Key{plan.LabelKey("x/list"), plan.LabelKey("x/value")}) {
		t.Errorf("the entries that keep their old values are %v", keys)
	}
	checkFailures(t, items[0].Faults, `"x/bad key" is not a valid key`, `"x/list": the result has type list`, `"x/value": "a b" is not a valid value`, "reserved")
	for i, says := range []string{"copyLabels[0].from: no such key: tags", "expected a map", "over the limit of 500 entries"} {
		if item := items[i+1]; item.Set != nil || !strings.Contains(fmt.Sprint(item.Err), says) {
			t.Errorf("got %+v, want no claim and %q", item, says)
		}
	}
	if full := items[4]; full.Err != nil || claim.Validate(full.Set.Claim) != nil {
		t.Errorf("a claim at the limit gave %v", full.Err)
	}
}

func TestCopiedTextIsCharged(t *testing.T) {
	rule := compiled(t, `{forEach: data.items, node: {name: "'n'"}, copyLabels: [{from: data.tags, prefix: a}]}`, false)
	items := evaluated(t, rule, fmt.Sprintf(`{"items": [%s0], "tags": {"a": %q}}`, strings.Repeat("0,", 200), strings.Repeat("x", 100_000)))
	if first, last := items[0].Err, items[len(items)-1].Err; first != nil || !errors.Is(last, errRequestCost) {
		t.Errorf("the first item gave %v, and the last %v", first, last)
	}
}

func TestItemsHaveTheirOwnTimeAndAnAddressWithoutItsPort(t *testing.T) {
	items := evaluated(t, compiled(t, `{forEach: data, node: {address: item.host}, releaseWhen: has(item.over), time: item.at}`, false), `[
		{"host": "Web:9100", "at": "2026-01-05T11:00:00+01:00"},
		{"host": "web", "at": "2026-01-05T10:00:00Z", "over": true},
		{"host": "web", "at": "yesterday"},
		{"host": "http://web", "at": "2026-01-05T10:00:00Z"}]`)
	at := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	if set, release := items[0].Set, items[1].Release; set.Name != "r:web" || set.Node.Address != "web" || release.Name != set.Name || !set.Time.Equal(at) || !release.Time.Equal(at) {
		t.Errorf("got %+v and %+v", set, release)
	}
	checkFailures(t, []error{items[2].Err, items[3].Err}, `time: the result is "yesterday"`, `node: address: "http://web" is not`)
}

func TestNullInTheDataWidensAndDropsNothing(t *testing.T) {
	const named = `node: {name: "'n'"}, `
	for _, spec := range []string{
		`node: {selector: data.blank}`, `node: {address: data.blank}`, `node: {selector: "dyn(data.?absent)"}`,
		named + `match: data.blank`, named + `forEach: data.blank`, named + `releaseWhen: data.blank`, named + `time: data.blank`,
		named + `claimName: data.blank`, named + `claimName: "dyn(data.?absent)"`, named + `copyLabels: [{from: data.blank, prefix: b}]`,
	} {
		rule := compiled(t, "{"+spec+"}", false)
		if item := evaluated(t, rule, `{"blank": null}`)[0]; rule.Err != nil || item.Err == nil || item.Set != nil || item.Release != nil {
			t.Errorf("%s compiled with %v and gave %+v, want a failed item", spec, rule.Err, item)
		}
	}
	for _, spec := range []string{`labelsFrom: {blank: "data.?blank"}`, `labelsFrom: {blank: labelSlug(data.blank)}`, `copyLabels: [{from: data, prefix: b}]`} {
		set := evaluated(t, compiled(t, "{"+named+spec+"}", false), `{"blank": null}`)[0].Set
		if len(set.Labels) > 0 || set.Invalid[plan.LabelKey("blank")] == "" {
			t.Errorf("%s gave %+v, want the label to keep its old value", spec, set)
		}
	}
}

func TestTextLostFromATargetOrClaimNameIsReported(t *testing.T) {
	rule := compiled(t, `{forEach: data, node: {selector: "'room=' + labelValue(item.room)"}, claimName: labelValue(item.rack), releaseWhen: has(item.over)}`, false)
	items := evaluated(t, rule, `[{"room": "北京", "rack": "r1"}, {"room": "a", "rack": "上海", "over": true}]`)
	if items[0].Set == nil || items[1].Release == nil {
		t.Fatalf("got %+v, want a set and a release all the same", items)
	}
	checkFailures(t, items[0].Faults, `node.selector: labelValue("北京") keeps none`)
	checkFailures(t, items[1].Faults, `claimName: labelValue("上海") keeps none`)
}

func TestFunctionsReadAnEnvelope(t *testing.T) {
	rule := compiled(t, `
forEach: "[json.decode(string(base64.decode(data.message)))]"
match: quantity(item.memory).isGreaterThan(quantity('9Gi')) && semver(item.kubelet, true).minor() > 9 && cidr('192.0.2.0/24').containsIP(url(item.url).getHostname())
node: {address: url(item.url).getHost()}`, false)
	message := base64.StdEncoding.EncodeToString([]byte(`{"memory": "16Gi", "kubelet": "v1.31.2", "url": "http://192.0.2.21:9100/metrics"}`))
	items := evaluated(t, rule, fmt.Sprintf(`{"message": %q}`, message))
	if len(items) != 1 || items[0].Set == nil || items[0].Set.Node.Address != "192.0.2.21" || len(rule.Warnings) > 0 {
		t.Errorf("got %+v, with the warnings %q", items, rule.Warnings)
	}
}
