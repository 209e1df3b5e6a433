package expr

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/unicode/norm"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
)

func TestFunctions(t *testing.T) {
	for text, want := range map[string]string{
		"quantity('9Gi').isLessThan(quantity('16Gi'))":                           "true",
		"quantity('65843012Ki').isGreaterThan(quantity('64Gi'))":                 "false",
		"quantity('1Gi') == quantity('1024Mi')":                                  "true",
		"quantity('500m').compareTo(quantity('0.5'))":                            "0",
		"quantity('1k').add(20).sub(quantity('1')).asInteger()":                  "1019",
		"cel.bind(q, quantity('1.5Gi'), q.add(q) != q)":                          "true",
		"sign(quantity('-1')) + quantity('-2').sign()":                           "-2",
		"quantity('1.5').asApproximateFloat() == 1.5":                            "true",
		"quantity('1.5').isInteger()":                                            "false",
		"isQuantity('16GB')":                                                     "false",
		"quantity('1e99').isGreaterThan(quantity('1e-99'))":                      "true",
		"quantity('1e999999999').sign()":                                         `error: the quantity "1e999999999" has 100 digits or more`,
		"quantity('1.5').asInteger()":                                            "error: the quantity 1500m cannot be converted",
		"quantity('16GB').sign()":                                                `error: "16GB" is no quantity`,
		"dyn(quantity('1')).isLessThan(dyn(semver('1.0.0')))":                    "error: no such overload",
		"semver('v1.31.2-eks-7f9249a', true).minor()":                            "31",
		"semver('v1.9', true).isLessThan(semver('1.31.0+k3s1'))":                 "true",
		"semver('1.2.3').major() * 10 + semver('1.2.3').patch()":                 "13",
		"[isSemver('v1.2'), isSemver('v1.2', true)] == [false, true]":            "true",
		"semver('v1.31.2').minor()":                                              `error: "v1.31.2" is no strict semantic version: write semver(text, true)`,
		"semver('latest', true).minor()":                                         `error: "latest" is no version`,
		"cidr('10.0.0.0/8').containsIP(ip('10.1.2.3'))":                          "true",
		"ip('fd00::1').family()":                                                 "6",
		"url('https://[fd00::1]:9100/a b?x=1#f').getHostname()":                  "fd00::1",
		"url('https://a:9100/a b?x=1#f').getEscapedPath()":                       "/a%20b",
		"cel.bind(u, url('s://a:1'), u.getScheme() + u.getHost() + u.getPort())": "sa:11",
		"url('/?d=1&c=1&b=1&a=1').getQuery().map(k, k).join()":                   "abcd",
		"url('/?x=1&x=2#f').getQuery().x[1]":                                     "2",
		"isURL('../a')":                                                          "false",
		"string(base64.decode(base64.encode(b'rack 7')))":                        "rack 7",
		`json.decode('{"id": 9007199254740993}').id`:                             "9007199254740993",
		`json.decode('{"d":1,"c":1,"b":1,"a":1}').map(k, k).join()`:              "abcd",
		`json.decode('{"a"').a`:                                                  "error: the argument of json.decode is not JSON",
		"labelSlug('Müller')":                                                    "Muller",
		"labelSlug('São Paulo, 2')":                                              "Sao-Paulo-2",
		"labelValue('Müller')":                                                   "M-ller",
		"labelSlug(' 北京 ') == labelSlug('北京') ? 'same' : 'two'":                  "same",
		"labelSlug(data.none)":                                                   "error: the argument of labelSlug: the result has type null_type",
	} {
		got, err := mustCompile(t, text, Text).Text(testVars(t))
		if err != nil {
			got = "error: " + err.Error()
		}
		if got != want && (err == nil || !strings.HasPrefix(got, want)) {
			t.Errorf("%s gave %q, want %q", text, got, want)
		}
	}
}

func TestReadingLongTextCostsItsLength(t *testing.T) {
	vars := Vars{"data": strings.Repeat("1", 200_000)}
	for _, call := range []string{"labelValue(data)", "labelSlug(data)", "json.decode(data)", "isQuantity(data)", "isSemver(data)", "isSemver(data, true)", "isURL(data)"} {
		if _, err := mustCompile(t, call, Text).Text(vars); err == nil || !strings.Contains(err.Error(), "cost limit") {
			t.Errorf("%s on 200 kB gave %v, want the cost limit", call, err)
		}
	}
}

func TestLabelSlug(t *testing.T) {
	// These are on users' Nodes, so they may never change.
	for text, want := range map[string]string{"北京": "68c77e15", "上海": "4906a49a", "Straße 1": "Stra-e-1-4ed1be7d"} {
		if got := labelSlug(text); got != want {
			t.Errorf("%s became %q, want %q", text, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[aé京й_. -]{0,200}`)).Draw(t, "text")
		slug := labelSlug(text)
		if faults := validation.IsValidLabelValue(slug); len(faults) > 0 || labelSlug(slug) != slug || labelSlug(norm.NFD.String(text)) != slug {
			t.Fatalf("%q became %q: %v", text, slug, faults)
		}
		if labelSlug(text+"北") == labelSlug(text+"上") {
			t.Fatalf("two names that begin with %q became one", text)
		}
		if ascii := rapid.StringMatching(`[ -~]{0,100}`).Draw(t, "ascii"); labelSlug(ascii) != LabelValue(ascii) {
			t.Fatalf("%q became %q, not what labelValue gives", ascii, labelSlug(ascii))
		}
	})
}

func TestOptionalText(t *testing.T) {
	for text, want := range map[string]Computed{
		"data.?missing": {Omitted: true},
		"true ? optional.none() : optional.of(1)": {Omitted: true},
		"data.?whole":                   {Text: "3"},
		"''":                            {},
		"labelValue(' ')":               {},
		"'room' + labelValue('北京')":     {Text: "room", Warning: `labelValue("北京") keeps none of the text, and gives an empty value: use labelSlug`},
		"['?'].map(x, labelSlug(x))[0]": {Warning: `labelSlug("?") keeps none of the text, and gives an empty value`},
	} {
		if got, err := mustCompile(t, text, OptionalText).OptionalText(testVars(t)); got != want || err != nil {
			t.Errorf("%s gave %+v, %v, want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"data.none", "data.?none", "data.missing"} {
		if got, err := mustCompile(t, text, OptionalText).OptionalText(testVars(t)); err == nil {
			t.Errorf("%s gave %+v, want an error", text, got)
		}
	}
	if _, err := testEnv.Compile("optional.of([1])", OptionalText); err == nil {
		t.Error("an optional list passed for text")
	}
	if reads := mustCompile(t, "labelValue(data.a)", Text).Reads(); len(reads) != 1 {
		t.Errorf("labelValue(data.a) reads %q", reads)
	}
}

func TestCopy(t *testing.T) {
	program := mustCompile(t, "{'a/z': 'x', 'b/y': 'x', 'a/n': null, 'a/a': 7, 1: 'x'}", Map)
	for as, want := range map[string][]string{"": {"a/a=7 false", "a/n= true", "a/z=x false"}, "c/": {"c/a=7 false", "c/n= true", "c/z=x false"}} {
		copied, err := program.Copy(nil, "a/", as)
		var got []string
		for _, c := range copied {
			got = append(got, fmt.Sprintf("%s=%s %t", c.Key, c.Text, c.Err != nil))
		}
		if !slices.Equal(got, want) || err != nil {
			t.Errorf("as %q gave %q, %v, want %q", as, got, err, want)
		}
	}
	if _, err := mustCompile(t, "data.none", Map).Copy(testVars(t), "a/", ""); err == nil {
		t.Error("null passed for a map")
	}
}

func TestTime(t *testing.T) {
	want := time.Date(2030, 1, 31, 12, 0, 0, 5e8, time.UTC)
	for _, text := range []string{"'2030-01-31T13:00:00.5+01:00'", "timestamp('2030-01-31T12:00:00.5Z')"} {
		if got, err := mustCompile(t, text, Time).Time(nil); !got.Equal(want) || err != nil {
			t.Errorf("%s gave %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"'2030-01-31'", "data.whole"} {
		if got, err := mustCompile(t, text, Time).Time(testVars(t)); err == nil {
			t.Errorf("%s gave %s, want an error", text, got)
		}
	}
}

func TestComparingAsTextIsWarnedOf(t *testing.T) {
	for text, want := range map[string]string{
		"data.status.capacity.memory > '16Gi'":                                   quantityAsText,
		"data.status.allocatable[?'cpu'].orValue('') >= item":                    quantityAsText,
		"data.status.capacity.memory == '16Gi'":                                  quantityAsText,
		"'8' < data.cores":                                                       quantityAsText,
		"data.status.nodeInfo.kubeletVersion < item":                             versionAsText,
		"data.labels['version'] >= 'v1.31'":                                      versionAsText,
		"data.version >= '1.31'":                                                 eitherAsText,
		"data.version <= '1.31.0'":                                               versionAsText,
		"data.status.capacity['nvidia.com/gpu'] != '0'":                          "",
		"data.status.nodeInfo.kubeletVersion == 'v1.31.0'":                       "",
		"data.created < '2030-01-31' && data.version > 2":                        "",
		"int(data.status.capacity.cpu) > 8":                                      "",
		"quantity(data.status.capacity.memory).compareTo(quantity('16Gi')) >= 0": "",
	} {
		if got := strings.Join(mustCompile(t, text, Bool).Warnings(), "; "); got != want {
			t.Errorf("%s is warned of with %q, want %q", text, got, want)
		}
	}
}
