package claims

import (
	"testing"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

func TestOnlyThePlannedVersionOfAClaimConfirmsItsDrain(t *testing.T) {
	at := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	planned := source.PlannedDrain{Cause: plan.Cause{ID: "planned"}, Memo: string(claim.Memo{Format: 1, At: at}.Encode())}
	drains := api.Claim{Drain: &api.Drain{}}
	for name, c := range map[string]struct {
		stored    api.ClaimStatus
		confirmed bool
	}{
		"the same":              {api.ClaimStatus{Claim: drains, Event: api.EventRef{ID: "planned"}, Time: at}, true},
		"a later drain":         {api.ClaimStatus{Claim: drains, Event: api.EventRef{ID: "other"}, Time: at.Add(1)}, false},
		"a release":             {api.ClaimStatus{Event: api.EventRef{ID: "other"}, Time: at}, false},
		"from before a restore": {api.ClaimStatus{Event: api.EventRef{ID: "other"}, Time: at.Add(-1)}, true},
		"unreadable":            {api.ClaimStatus{}, false},
	} {
		if _, err := confirmAgainst(c.stored, planned); (err == nil) != c.confirmed {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
