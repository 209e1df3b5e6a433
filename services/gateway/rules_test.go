package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/gateway/intake"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/eventrule"
	"github.com/labelsync/labelsync/services/internal/claim/sender"
)

func TestWhatEventRulesMakeOfOneRequestIsLimited(t *testing.T) {
	spec := v1alpha1.EventRuleSpec{
		Senders: []string{"monitor"}, Type: "alert", ForEach: "[1, 2]", Node: v1alpha1.ComputedTarget{Name: "'n' + string(item)"},
		ReleaseWhen: "item == 2", Labels: v1alpha1.Labels{"a": "b"}, AnnotationsFrom: v1alpha1.ComputedAnnotations{"c": "'d'", "fails": "data.missing"},
	}
	rules := []*eventrule.Rule{eventrule.Compile("r", spec, false)}
	// The rule makes a set, with two entries and one failure, and a release.
	const claims, entries = 2, 2 + 3*entriesPerClaim
	for _, c := range []struct {
		claimsBefore, entriesBefore int
		reserves                    bool
		refusal                     string
	}{
		{entriesBefore: fewEntries - entries},
		{entriesBefore: fewEntries - entries + 1, reserves: true},
		{entriesBefore: maxEntries - entries, reserves: true},
		{entriesBefore: maxEntries - entries + 1, reserves: true, refusal: "limit of 500000 entries"},
		{claimsBefore: maxClaims - claims},
		{claimsBefore: maxClaims - claims + 1, refusal: "limit of 10000 claims"},
	} {
		reserved := false
		s := &submission{
			admission: admission{caller: sender.Caller{Sender: &sender.Sender{Name: "monitor", Scope: sender.Scope{Labels: sender.Patterns{"*"}, Annotations: sender.Patterns{"*"}}}}},
			claims:    c.claimsBefore, entries: c.entriesBefore,
			rules:   func() ([]*eventrule.Rule, error) { return rules, nil },
			reserve: func(int) error { reserved = true; return nil },
		}
		alert := intake.Event{Event: event.New()}
		alert.SetType("alert")
		err := s.applyRules(alert, &claim.Event{})
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) || reserved != c.reserves {
			t.Errorf("%+v gave %v, and reserved memory: %t", c, err, reserved)
		}
	}
}
