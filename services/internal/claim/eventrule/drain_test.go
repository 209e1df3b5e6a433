package eventrule

import (
	"strings"
	"testing"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
)

func TestARuleGivesItsClaimsADrainAndANote(t *testing.T) {
	rule := compiled(t, `
forEach: data
node: {name: item.node}
noteFrom: item.why
drain: {skip: {matchLabels: {b: "2", a: "1"}}, await: {}, forceAfter: 90s}`, false)
	items := evaluated(t, rule, `[{"node":"a","why":"disk\n\u001bfull"}, {"node":"b","why":"`+strings.Repeat("ü", 300)+`"}, {"node":"c"}]`)
	for i, note := range []string{"disk full", strings.Repeat("ü", 248) + "…", ""} {
		item := items[i]
		if item.Err != nil || item.Set.Note != note || (len(item.Faults) > 0) != (note == "") || claim.Validate(item.Set.Claim) != nil {
			t.Fatalf("item %d is %+v with %+v", i, item, item.Set)
		}
		if *item.Set.Drain != (api.Drain{Skip: "a=1,b=2", Await: "*", ForceAfter: "1m30s"}) {
			t.Errorf("its drain is %+v", item.Set.Drain)
		}
	}
}

func TestABlankInADrainBreaksTheRule(t *testing.T) {
	if rule := compiled(t, "node: {name: data}\ndrain: {skip: null}", false); rule.Err == nil || !strings.Contains(rule.Err.Error(), "drain.skip") {
		t.Errorf("got %v", rule.Err)
	}
}
