package state

import (
	"cmp"
	"os"
	"reflect"
	"testing"
	"time"

	"sigs.k8s.io/yaml"
)

func TestTheSampleOfNodeBudgetsIsRead(t *testing.T) {
	text, err := os.ReadFile("testdata/nodebudgets-v1.yaml")
	var data map[string]string
	if err := cmp.Or(err, yaml.Unmarshal(text, &data)); err != nil {
		t.Fatal(err)
	}
	got, err := Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]Places{
		"": {"patching": {Scope: "pool=batch;zone", Domains: map[string]DomainPlaces{
			"a": {Active: []string{"1x2y3z"}, Admitted: []string{"4u5v6w"}, Began: map[string]int64{"1x2y3z": 1767225600, "4u5v6w": 0}},
		}}},
		"team/prod.eu": {"patching": {Scope: "pool=batch;zone", Domains: map[string]DomainPlaces{"": {Active: []string{"7r8s9t"}}}}},
	}
	if !reflect.DeepEqual(got.Places, want) {
		t.Errorf("the places are %+v", got.Places)
	}
	for cluster, places := range want {
		if written, _ := encode(places); written != data[placesKey(cluster)] {
			t.Errorf("%s is written as %s", placesKey(cluster), written)
		}
	}
	if known := got.KnownBudgets[0]; known.Name != "patching" || known.Spec.MaxNodes.IntValue() != 2 || known.Spec.Rate.Period.Duration != 10*time.Minute {
		t.Errorf("the budget is %+v", known)
	}
	if approval := got.Controls.Approvals[0]; approval.Class != Paced || approval.Changes[0] != "Cordon" || approval.Lapsed(approval.At.Add(100*ApprovalLifetime)) {
		t.Errorf("the approval is %+v, or has lapsed", approval)
	}
}
