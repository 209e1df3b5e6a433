package claim

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/plan"
)

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

func TestValidateNamesTheField(t *testing.T) {
	t.Parallel()
	taint := api.ClaimTaint{Key: "example.com/t", Effect: "NoSchedule"}
	withTaint := func(second api.ClaimTaint) func(*api.Claim) {
		return func(c *api.Claim) { c.Taints = append(c.Taints, second) }
	}
	for _, test := range []struct {
		field string
		spoil func(*api.Claim)
	}{
		{"", func(c *api.Claim) { c.Name = "disk/ünï.> *" }},
		{"", withTaint(api.ClaimTaint{Key: taint.Key, Effect: "NoExecute"})},
		{"name", func(c *api.Claim) { c.Name = "" }},
		{"name", func(c *api.Claim) { c.Name = "a\x1b[2J" }},
		{"name", func(c *api.Claim) { c.Name = strings.Repeat("a", MaxNameBytes+1) }},
		{"cluster", func(c *api.Claim) { c.Cluster = "no-namespace" }},
		{"node", func(c *api.Claim) { c.Node = api.ClaimTarget{} }},
		{"node", func(c *api.Claim) { c.Node.Selector = "a=b" }},
		{"node.name", func(c *api.Claim) { c.Node.Name = "Worker 1" }},
		{"node.instanceID", func(c *api.Claim) { c.Node = api.ClaimTarget{InstanceID: "aws:///i-1"} }},
		{"node.selector", func(c *api.Claim) { c.Node = api.ClaimTarget{Selector: " "} }},
		{"node.selector", func(c *api.Claim) { c.Node = api.ClaimTarget{Selector: "a in b"} }},
		{"ttl", func(c *api.Claim) { c.TTL = "2d" }},
		{"ttl", func(c *api.Claim) { c.TTL = "-1s" }},
		{`labels["a"]`, func(c *api.Claim) { c.Labels["a"] = "Xeon™" }},
		{`labels["kubernetes.io/os"]`, func(c *api.Claim) { c.Labels["kubernetes.io/os"] = "linux" }},
		{`annotations["a"]`, func(c *api.Claim) { c.Annotations = map[string]string{"a": strings.Repeat("x", MaxEntryBytes)} }},
		{"taints[1]", withTaint(taint)},
		{"taints[1].key", withTaint(api.ClaimTaint{Key: plan.UninitializedTaint, Effect: "NoSchedule"})},
		{"taints[1].effect", withTaint(api.ClaimTaint{Key: "b"})},
		{"taints[1].value", withTaint(api.ClaimTaint{Key: "b", Value: "a b", Effect: "NoSchedule"})},
	} {
		c := api.Claim{Name: "c", Node: api.ClaimTarget{Name: "n"}, Labels: map[string]string{"ok": "1"}, Taints: []api.ClaimTaint{taint}}
		test.spoil(&c)
		err, field := ValidateReplace(api.ClaimsReplace{Claims: []api.Claim{c}}), ""
		if bad, is := errors.AsType[*FieldError](err); is {
			field = strings.TrimPrefix(bad.Field, "claims[0].")
		}
		if field != test.field || (err == nil) != (field == "") {
			t.Errorf("got %.200v, want a fault in %q", err, test.field)
		}
	}
	c := api.Claim{Name: "c", Node: api.ClaimTarget{Name: "n"}}
	if err := ValidateReplace(api.ClaimsReplace{Claims: []api.Claim{c, c}}); err == nil || !strings.HasPrefix(err.Error(), "claims[1].name") {
		t.Errorf("a name that comes twice gave %v", err)
	}
}

func versionOf(t *testing.T, e Event) Version {
	t.Helper()
	proposals, err := e.Proposals()
	if err != nil || len(proposals) != 1 {
		t.Fatalf("got %v, %v, want one proposal", proposals, err)
	}
	return proposals[0].Version
}

func setOf(ttl string) []Set { return []Set{{Claim: api.Claim{Name: "c", TTL: ttl}}} }

func releaseAfter(delay time.Duration) []Release {
	return []Release{{ClaimRelease: api.ClaimRelease{Name: "c"}, After: delay}}
}

func fold(t *testing.T, events ...Event) (current *Version) {
	t.Helper()
	for _, e := range events {
		next, err := Next(current, versionOf(t, e))
		if err != nil {
			t.Fatal(err)
		}
		if next != nil {
			current = next
		}
	}
	return current
}

func TestTheSameEventWinsInEveryOrderOfStoring(t *testing.T) {
	t.Parallel()
	at := func(seconds int) time.Time { return noon.Add(time.Duration(seconds) * time.Second) }
	events := []Event{
		{Time: at(0), Arrived: at(9), Sets: setOf("")},
		{Time: at(99), Arrived: at(1), Sets: setOf("")},
		{Arrived: at(2), Sets: setOf("")},
		{Time: at(3), Arrived: at(8), Sets: setOf("")},
		{Time: at(3), Arrived: at(4), Releases: releaseAfter(0)},
		{Time: at(3), Arrived: at(5), Releases: releaseAfter(0)},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		if last := fold(t, events...); !last.Arrived.Equal(at(5)) || last.Live(at(0)) {
			t.Fatalf("%+v won", last)
		}
	}
}

func TestDelayedRelease(t *testing.T) {
	t.Parallel()
	set := Event{Arrived: noon, Sets: setOf("1h")}
	release := func(after time.Duration) Event {
		return Event{Arrived: noon.Add(after), Releases: releaseAfter(5 * time.Minute)}
	}
	for name, test := range map[string]struct {
		events []Event
		ends   time.Duration
	}{
		"ends later":            {[]Event{set, release(time.Minute)}, 6 * time.Minute},
		"is not put off":        {[]Event{set, release(time.Minute), release(2 * time.Minute)}, 6 * time.Minute},
		"does not outlast ttl":  {[]Event{set, release(59 * time.Minute)}, time.Hour},
		"is undone by a set":    {[]Event{set, release(time.Minute), {Arrived: noon.Add(2 * time.Minute), Sets: setOf("1h")}}, 62 * time.Minute},
		"loses within an event": {[]Event{{Arrived: noon, Sets: setOf("1h"), Releases: releaseAfter(0)}}, time.Hour},
	} {
		if last, end := fold(t, test.events...), noon.Add(test.ends); !last.Live(end.Add(-time.Second)) || last.Live(end) {
			t.Errorf("%s: the claim ends at %v, want %v", name, last.Expires, end)
		}
	}
}

func TestGuard(t *testing.T) {
	t.Parallel()
	for counts, refused := range map[[2]int]bool{{10, 10}: false, {11, 44}: false, {11, 43}: true, {11, 11}: true} {
		if err := (Inventory{}).ValidateReleases(counts[0], counts[1]); (err != nil) != refused {
			t.Errorf("ending %d of %d gave %v", counts[0], counts[1], err)
		}
	}
}
