package plan_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/services/internal/plan"
)

func TestASourcesOwnLabelsDoNotDeselectIt(t *testing.T) {
	node := labels.Set{"own": "x", "leaving": "x", "found": "x"}
	recorded := plan.RecordedSource{Entries: []plan.RecordedEntry{
		{Entry: plan.Entry{Key: plan.LabelKey("own")}, Owned: true},
		{Entry: plan.Entry{Key: plan.LabelKey("leaving")}, Owned: true, Leaving: true},
		{Entry: plan.Entry{Key: plan.LabelKey("found")}},
	}}
	for text, want := range map[string]struct{ asAbsent, asMatching bool }{
		"!own":       {true, true},
		"own=y":      {false, true},
		"!leaving":   {true, false},
		"!found":     {},
		"!own,other": {},
	} {
		selector, err := labels.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		asAbsent, asMatching := recorded.SelectsDespiteOwnLabels(selector, node, plan.AsAbsent), recorded.SelectsDespiteOwnLabels(selector, node, plan.AsMatching)
		if asAbsent != want.asAbsent || asMatching != want.asMatching {
			t.Errorf("%s gave %t and %t, want %+v", text, asAbsent, asMatching, want)
		}
	}
}
