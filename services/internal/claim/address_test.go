package claim

import (
	_ "embed"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/labelsync/labelsync/pkg/api"
)

//go:embed testdata/memo-v2.json
var memoWithAddress []byte

func TestTheSampleMemoWithAnAddressIsRead(t *testing.T) {
	got, err := ReadMemo(memoWithAddress)
	if diff := cmp.Diff(Memo{Format: 2, At: noon, Address: Address{Key: "192.0.2.21", Since: noon}}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	for want, version := range map[int]*Version{1: {Claim: &api.Claim{}}, 2: {Claim: &api.Claim{}, Address: got.Address}} {
		if memo := MemoOf(version); memo.Format != want {
			t.Errorf("the memo %s is not of format %d", memo.Encode(), want)
		}
	}
}

func TestAnAddressIsAnIPOrAHostName(t *testing.T) {
	for _, text := range []string{"192.0.2.1:9100", "[2001:db8::1]:9100", "WIN_7.example.com."} {
		if err := ValidateTarget(api.ClaimTarget{Address: text}); err != nil {
			t.Errorf("%q gave %v", text, err)
		}
	}
	for _, text := range []string{" ", ":9100", "http://web", "https://web:9100/metrics", "192.0.2.0/24", "a b", strings.Repeat("a", 254)} {
		if err := ValidateTarget(api.ClaimTarget{Address: text}); !strings.Contains(fmt.Sprint(err), "is not an IP address or a host name") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestOnlyRenewalsContinueAnAddress(t *testing.T) {
	set := func(address, ttl string) Event {
		return Event{Sets: []Set{{Claim: api.Claim{Name: "c", Node: api.ClaimTarget{Address: address}, TTL: ttl}}}}
	}
	release := func(after time.Duration) Event {
		return Event{Releases: []Release{{ClaimRelease: api.ClaimRelease{Name: "c"}, After: after}}}
	}
	// The events come a minute apart, between two sets of the address. Nil stands for the loss of the store.
	for name, test := range map[string]struct {
		between   []*Event
		continues bool
	}{
		"nothing":                      {nil, true},
		"another port":                 {[]*Event{new(set("WEB:1", ""))}, true},
		"a delayed release":            {[]*Event{new(release(time.Hour))}, true},
		"a loss":                       {[]*Event{nil}, true},
		"a loss and a delayed release": {[]*Event{nil, new(release(time.Hour))}, true},
		"a release":                    {[]*Event{new(release(0))}, false},
		"a loss and a release":         {[]*Event{nil, new(release(0))}, false},
		"an expiry":                    {[]*Event{new(set("web", "1s"))}, false},
		"another address":              {[]*Event{new(set("db", ""))}, false},
	} {
		var current *Version
		now := noon
		apply := func(event Event) {
			now = now.Add(time.Minute)
			event.Arrived = now
			proposals, err := event.Proposals()
			if err == nil {
				current, err = Next(current, proposals[0].Version)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		apply(release(0))
		apply(set("web", ""))
		first := current.Address
		for _, event := range test.between {
			if event == nil {
				current = nil
			} else {
				apply(*event)
			}
		}
		if apply(set("web", "")); current.Address.Continues(first) != test.continues {
			t.Errorf("after %s, %+v continues %+v: %v", name, current.Address, first, !test.continues)
		}
	}
}
