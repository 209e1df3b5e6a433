package claim

import (
	"testing"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
)

func TestAnItemsOwnTimeOrdersItsClaim(t *testing.T) {
	at := func(minutes int) time.Time { return noon.Add(time.Duration(minutes) * time.Minute) }
	for name, test := range map[string]struct {
		set, release time.Time
		want         Order
	}{
		"the set is later":     {at(-8), at(-9), Order{At: at(-8)}},
		"the release is later": {at(-9), at(-8), Order{At: at(-8), Release: true}},
		"a tie":                {at(-9), at(-9), Order{At: at(-9)}},
		"the set has none":     {time.Time{}, at(-9), Order{At: at(-1)}},
		"the set is ahead":     {at(60), at(-9), Order{At: noon}},
	} {
		proposals, err := Event{
			Time: at(-1), Arrived: noon,
			Sets:     []Set{{Claim: api.Claim{Name: "c", TTL: "1m"}, Time: test.set}},
			Releases: []Release{{ClaimRelease: api.ClaimRelease{Name: "c"}, After: time.Minute, Time: test.release}},
		}.Proposals()
		if test.want.Arrived = noon; err != nil || len(proposals) != 1 || proposals[0].Order != test.want || !proposals[0].Expires.Equal(at(1)) {
			t.Errorf("if %s, got %+v and %v, want %+v until a minute after arrival", name, proposals, err, test.want)
		}
	}
}
