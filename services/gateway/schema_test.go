package gateway

import (
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/gateway/intake"
	"github.com/labelsync/labelsync/services/internal/claim/sender"
	"github.com/labelsync/labelsync/services/internal/ops/tracing"
)

func published(t *testing.T, name string) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("../../docs/api/" + name + ".schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestSchemasHaveTheFieldsOfTheTypes(t *testing.T) {
	for name, goType := range map[string]reflect.Type{
		"claim-set": reflect.TypeFor[api.Claim](), "claim-release": reflect.TypeFor[api.ClaimRelease](),
		"claims-replace": reflect.TypeFor[api.ClaimsReplace](), "event-refused": reflect.TypeFor[api.EventRefused](),
	} {
		compareFields(t, name, published(t, name), goType)
	}
}

func compareFields(t *testing.T, place string, schema *jsonschema.Schema, goType reflect.Type) {
	t.Helper()
	switch {
	case schema.Ref != nil:
		compareFields(t, place, schema.Ref, goType)
	case goType.Kind() == reflect.Pointer:
		compareFields(t, place, schema, goType.Elem())
	case goType.Kind() == reflect.Slice:
		compareFields(t, place, schema.Items2020, goType.Elem())
	case goType.Kind() == reflect.Struct:
		described := maps.Clone(schema.Properties)
		for field := range goType.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if described[name] == nil {
				t.Errorf("the schema %s lacks %s", place, name)
				continue
			}
			compareFields(t, place+"."+name, described[name], field.Type)
			delete(described, name)
		}
		if len(described) > 0 {
			t.Errorf("the schema %s has the unknown fields %q", place, slices.Sorted(maps.Keys(described)))
		}
	}
}

func TestSchemasAgreeWithTheGateway(t *testing.T) {
	const named = `"name":"a","node":{"name":"n"}`
	all := sender.Patterns{"*"}
	anything := &sender.Sender{Scope: sender.Scope{
		Labels: all, Annotations: all, Taints: all, Effects: []corev1.TaintEffect{"NoSchedule", "NoExecute"}, Cordon: true, Drain: true, Adopt: true, MaxPriority: 9,
	}}
	types := map[string]string{"claim-set": api.ClaimSetType, "claim-release": api.ClaimReleaseType, "claims-replace": api.ClaimsReplaceType}
	// says is what the gateway's refusal begins with, or empty for data that is valid.
	for _, c := range []struct{ schema, data, says string }{
		{"claim-set", `{` + named + `}`, ""},
		{"claim-set", `{` + named + `,"labels":{"a.b/c":""},"annotations":{"A.b/c":"™"},"taints":[{"key":"k","value":"v","effect":"NoSchedule"}],
			"cordon":true,"ttl":"1.5h30m","priority":-3,"adopt":true}`, ""},
		{"claim-set", `{"name":"a","node":{"selector":"a in (b)"}}`, ""},
		{"claim-set", `{"name":"a","node":{"address":"[2001:db8::1]:9100"}}`, ""},
		{"claim-set", `{"name":"a","node":{"address":"http://web"}}`, "data.node.address: "},
		{"claim-set", `{"name":"a","node":{"address":null}}`, "data.node: "},
		{"claim-set", `{"name":"a","node":{"name":"n","address":"web"}}`, "data.node: "},
		{"claim-set", `{` + named + `,"drain":{}}`, ""},
		{"claim-set", `{` + named + `,"drain":{"skip":"a in (b)","await":"*","forceAfter":"2h"},"note":"für Müller"}`, ""},
		{"claim-set", `{` + named + `,"drain":true}`, "data.drain: "},
		{"claim-set", `{` + named + `,"drain":{"skip":{"matchLabels":{}}}}`, "data.drain.skip: "},
		{"claim-set", `{` + named + `,"drain":{"skips":"a"}}`, "data.drain.skips: unknown field"},
		{"claim-set", `{` + named + `,"drain":{"forceAfter":"soon"}}`, "data.drain.forceAfter: "},
		{"claim-set", `{` + named + `,"note":"` + strings.Repeat("x", 501) + `"}`, "data.note: "},
		{"claim-set", `[]`, "data: "},
		{"claim-set", `{"node":{"name":"n"}}`, "data.name: "},
		{"claim-set", `{"name":"a","node":{}}`, "data.node: "},
		{"claim-set", `{"name":"a","node":{"selector":""}}`, "data.node: "},
		{"claim-set", `{"name":"a","node":{"name":"n","instanceID":"i"}}`, "data.node: "},
		{"claim-set", `{` + named + `,"TTL":"1h"}`, "data.TTL: unknown field"},
		{"claim-set", `{` + named + `,"ttl":60}`, "data.ttl: expected text"},
		{"claim-set", `{` + named + `,"ttl":"2 days"}`, "data.ttl: "},
		{"claim-set", `{` + named + `,"priority":1.5}`, "data.priority: expected a whole number"},
		{"claim-set", `{` + named + `,"labels":{"a b":""}}`, `data.labels["a b"]: `},
		{"claim-set", `{` + named + `,"labels":{"a":"™"}}`, `data.labels["a"]: `},
		{"claim-set", `{` + named + `,"taints":[{"key":"k"}]}`, "data.taints[0].effect: "},
		{"claim-set", `{` + named + `,"taints":[{"key":"k","effect":"Evict"}]}`, "data.taints[0].effect: "},
		{"claim-release", `{"name":"a"}`, ""},
		{"claim-release", `{}`, "data.name: "},
		{"claim-release", `{"name":"a","prefix":"a"}`, "data.prefix: unknown field"},
		{"claims-replace", `{"prefix":"a","claims":[{` + named + `}],"force":true}`, ""},
		{"claims-replace", `{"prefix":"a","claims":[]}`, ""},
		{"claims-replace", `{"prefix":"a"}`, "data.claims: "},
		{"claims-replace", `{"claims":[{` + named + `,"x":1}]}`, "data.claims[0].x: unknown field"},
	} {
		events, err := intake.Decode(http.Header{
			"Ce-Specversion": {"1.0"}, "Ce-Id": {"1"}, "Ce-Source": {"/s"}, "Ce-Type": {types[c.schema]},
		}, []byte(c.data))
		if err != nil {
			t.Fatal(err)
		}
		d := &submission{admission: admission{caller: sender.Caller{Sender: anything}}, step: tracing.Tracer{}.Receive(anything.Name)}
		if err := d.add(events[0]); (err == nil) != (c.says == "") || err != nil && !strings.HasPrefix(err.Error(), c.says) {
			t.Errorf("%s: the gateway says %v, want %q", c.data, err, c.says)
		}
		var decoded any
		_ = json.Unmarshal([]byte(c.data), &decoded)
		if err := published(t, c.schema).Validate(decoded); (err == nil) != (c.says == "") {
			t.Errorf("%s: the schema says %v, and the gateway %q", c.data, err, c.says)
		}
	}
}
