package eventrule

import (
	"bytes"
	_ "embed"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/labelsync/labelsync/pkg/api"
)

//go:embed testdata/rules-v1.json
var rulesV1 []byte

func TestTheSampleRulesAreRead(t *testing.T) {
	rules, err := new(Loader).decode(rulesV1)
	if err != nil || len(rules) != 2 {
		t.Fatalf("got %d rules and %v, want 2", len(rules), err)
	}
	disk, later := rules[0], rules[1]
	if disk.Name != "disk-failing" || disk.Err != nil || !disk.Takes("alertmanager", "alertmanager") || disk.Takes("falco", "alertmanager") ||
		disk.clearAfter != 5*time.Minute || disk.forEach == nil || disk.match == nil || disk.releaseWhen == nil || disk.target("n").Name != "n" {
		t.Errorf("the first rule is %+v", disk)
	}
	if diff := cmp.Diff(api.Claim{
		Labels: map[string]string{"example.com/disk": "failing"}, Annotations: map[string]string{},
		Taints: []api.ClaimTaint{{Key: "example.com/disk", Effect: "NoSchedule"}}, Cordon: true, Priority: 5, TTL: "6h0m0s",
	}, disk.fixed); diff != "" {
		t.Error(diff)
	}
	if later.Err == nil || !strings.Contains(later.Err.Error(), "onlyOnSundays") {
		t.Errorf("a rule with an unknown field has the error %v, want one that names the field", later.Err)
	}
	if _, err := new(Loader).decode(bytes.Replace(rulesV1, []byte(`"v": 1`), []byte(`"v": 2`), 1)); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("a later format gave %v, want an error that says so", err)
	}
}
