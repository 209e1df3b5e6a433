package plan_test

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/plan"
)

//go:embed testdata/record-v3.json
var recordV3 []byte

func draining(name string) plan.Source {
	return rule(name, want(plan.CordonKey(), ""), want(plan.DrainKey(), ""))
}

func emptied(source plan.Source) plan.Source {
	source.Drain.Empty = true
	return source
}

func (s *scenario) later(d time.Duration) *scenario {
	s.Now = s.Now.Add(d)
	return s
}

func (s *scenario) drainOf(name string) plan.RecordedEntry {
	source, _ := plan.ReadRecord(s.Node, instance, "").Source(plan.SourceID{Kind: plan.Rule, Name: name})
	entry, _ := source.Entry(plan.DrainKey())
	return entry
}

func (s *scenario) running(sources ...plan.Source) int {
	s.Sources, s.Prior = sources, plan.ReadRecord(s.Node, instance, "")
	return len(plan.RunningDrains(s.Input))
}

func startedDrain(t *testing.T) *scenario {
	return newScenario(t).sync(draining("a")).sync(draining("a"))
}

func TestADrainStartsOnceItsCordonShowsAndStaysFinished(t *testing.T) {
	s, a := newScenario(t), draining("a")
	if s.sync(emptied(a)).has(plan.CordonKey(), ""); s.running(a) != 0 || !s.drainOf("a").Started.IsZero() || s.last.Record.Version != 3 {
		t.Fatalf("the write that cordons left %s", s.last.RecordText)
	}
	if s.later(time.Hour).sync(emptied(a)); s.running(a) != 1 || !s.drainOf("a").Started.Equal(s.Now) {
		t.Fatalf("the next write left %s", s.last.RecordText)
	}
	s.later(time.Minute).sync(a).wroteNothing()
	if s.sync(emptied(a)); s.running(a) != 0 || !s.last.Record.Drained().Equal(s.Now) {
		t.Fatalf("an empty Node left %s", s.last.RecordText)
	}
	finished := s.Now
	s.later(time.Minute).byHand(plan.Remove, plan.CordonKey(), "").sync(a).has(plan.CordonKey(), "").sync(a).wroteNothing()
	if s.running(a) != 0 || !s.last.Record.Drained().Equal(finished) {
		t.Fatalf("drift left %s", s.last.RecordText)
	}
	if s.sync(a, draining("b")); !s.last.Record.Drained().IsZero() {
		t.Fatal("the Node is drained while a second drain has not finished")
	}
	if s.sync(rule("a", want(plan.CordonKey(), "")), rule("b")); s.last.Record.Version != 1 || s.last.Changes[0].Key != plan.DrainKey() || s.last.Changes[0].Action != plan.Remove {
		t.Fatalf("the end of the drains left %s, by %+v", s.last.RecordText, s.last.Changes)
	}
}

func TestWhatStopsADrain(t *testing.T) {
	for name, stop := range map[string]func(*scenario, *plan.Source){
		"a release":    func(_ *scenario, a *plan.Source) { a.Wants = nil },
		"a freeze":     func(_ *scenario, a *plan.Source) { a.State = plan.Frozen },
		"a dry run":    func(_ *scenario, a *plan.Source) { a.DryRun = true },
		"a hold":       func(_ *scenario, a *plan.Source) { a.Wants[1].Mode = plan.Held },
		"other terms":  func(_ *scenario, a *plan.Source) { a.Wants[1].Value = "skip app=a" },
		"an uncordon":  func(s *scenario, _ *plan.Source) { s.byHand(plan.Remove, plan.CordonKey(), "") },
		"a Node pause": func(s *scenario, _ *plan.Source) { s.byHand(plan.Add, plan.LabelKey(plan.PausedLabel), "") },
		"an override": func(s *scenario, _ *plan.Source) {
			s.StartOverrides = []plan.Override{{Key: plan.CordonKey(), Until: s.Now.Add(time.Hour)}}
		},
		"a forged start": func(s *scenario, _ *plan.Source) {
			s.byHand(plan.Add, plan.RecordKey(instance), strings.Replace(s.last.RecordText, `"started":"2030`, `"started":"2020`, 1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, a := startedDrain(t), draining("a")
			before := s.running(a)
			if stop(s, &a); before != 1 || s.running(a) != 0 {
				t.Errorf("%d drains ran before, and %d after", before, s.running(a))
			}
		})
	}
}

func TestAnOverrideOfTheCordonMakesADrainBeginAgain(t *testing.T) {
	s, a := startedDrain(t), draining("a")
	s.sync(emptied(a))
	s.StartOverrides = []plan.Override{{Key: plan.CordonKey(), Until: s.Now.Add(time.Hour)}}
	// The command knows no source.
	if s.sync().lacks(plan.CordonKey()); !s.last.Record.Drained().IsZero() {
		t.Fatal("an uncordoned Node counts as drained")
	}
	if s.byHand(plan.Add, plan.CordonKey(), "").sync(a).sync(a); s.running(a) != 0 {
		t.Fatal("another's cordon let the drain run during the override")
	}
	if s.later(time.Hour).sync(a).later(time.Second).sync(a); s.running(a) != 1 || !s.drainOf("a").Started.Equal(s.Now) {
		t.Fatalf("the end of the override left %s", s.last.RecordText)
	}
}

func TestADrainAndItsCordonBeginTogether(t *testing.T) {
	for _, held := range []int{0, 1} {
		a := draining("a")
		a.Wants[held] = as(plan.Held, a.Wants[held].Key)
		s := newScenario(t).sync(a).wroteNothing()
		s.notes(plan.ReasonHeld, "cordon: because")
		s.notes(plan.ReasonHeld, "drain: because")
	}
	s := newScenario(t)
	s.Refused = map[plan.Key]string{plan.CordonKey(): "denied"}
	s.sync(draining("a")).wroteNothing()
	newScenario(t).sync(rule("a", want(plan.DrainKey(), ""))).wroteNothing().notes(plan.ReasonInvalid, "does not want the cordon")

	// A cordon that the source had already is still repaired.
	s = newScenario(t).sync(rule("a", want(plan.CordonKey(), ""))).byHand(plan.Remove, plan.CordonKey(), "")
	s.sync(rule("a", want(plan.CordonKey(), ""), as(plan.Held, plan.DrainKey()))).has(plan.CordonKey(), "")
}

func TestADrainsFingerprintDoesNotDependOnTheTime(t *testing.T) {
	s := newScenario(t).sync(draining("a"))
	recorded := s.last.Fingerprint(instance)
	s.running(draining("a"))
	first, second := plan.Compute(s.Input), plan.Compute(s.later(time.Minute).Input)
	if first.Seal == second.Seal || first.Fingerprint(instance) != second.Fingerprint(instance) || first.Fingerprint(instance) == recorded {
		t.Errorf("the seals are %s and %s, and the fingerprints %d and %d", first.Seal, second.Seal, first.Fingerprint(instance), second.Fingerprint(instance))
	}
}

func TestTheTermsOfADrain(t *testing.T) {
	for stated, says := range map[api.Drain]string{
		{}: "",
		{Skip: "app in (a, b),!c", Await: "*", ForceAfter: "90s"}: "",
		{Skip: "a; forceAfter 1s"}:                                "skip: is not a label selector",
		{Skip: "a\x00; forceAfter 1s"}:                            "skip: holds a control character",
		{Await: " "}:                                              "await: is blank",
		{Await: strings.Repeat("a,", 2100) + "a"}:                 "await: is longer",
		{ForceAfter: "0s"}:                                        "forceAfter: ",
		{ForceAfter: "2 days"}:                                    "forceAfter: ",
	} {
		_, err := plan.ParseDrain(stated)
		if (err == nil) != (says == "") || err != nil && !strings.HasPrefix(err.Error(), says) {
			t.Errorf("%.100v gave %v, want %q", stated, err, says)
		}
		if _, err := plan.ReadDrain(plan.DrainEntry(stated).Value); says == "" && err != nil {
			t.Errorf("%v cannot be read back: %v", stated, err)
		}
	}
	if _, err := plan.ReadDrain("spare app=a"); err == nil {
		t.Error("an unknown term was passed over")
	}
}

func TestTheSampleRecordOfVersion3IsTrustedAndRead(t *testing.T) {
	var text bytes.Buffer
	if err := json.Compact(&text, recordV3); err != nil {
		t.Fatal(err)
	}
	s := newScenario(t).byHand(plan.Add, plan.RecordKey(instance), text.String()).byHand(plan.Add, plan.SealKey(instance), "v3-ffc91dc21d22408b9995139985c6c8f2d7d51d40")
	entry, at := s.drainOf("patch"), time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	if !entry.Started.Equal(at.Add(250*time.Millisecond)) || !entry.Finished.Equal(at.Add(time.Minute)) {
		t.Fatalf("the drain is %+v", entry)
	}
	terms, err := plan.ReadDrain(entry.Value)
	if err != nil || terms.Skip.String() != "app=agent" || !terms.Await.Matches(labels.Set{}) || terms.ForceAfter != 2*time.Hour {
		t.Errorf("its terms are %+v, %v", terms, err)
	}
}
