package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
)

func TestAForgedRecordRemovesNothing(t *testing.T) {
	forged := newScenario(t).sync(rule("r", want(taint, ""))).last.RecordText
	for name, text := range map[string]string{"forged": forged, "not JSON": "{", "newer": `{"v":4}`} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t).byHand(plan.Add, taint, "").sync(rule("r", want(label, "")))
			good := s.last.RecordText
			tampered := s.byHand(plan.Update, plan.RecordKey(instance), text).Node

			s.sync(rule("r")).has(taint, "").has(label, "").notes(plan.ReasonRecordLost, "nothing is removed")
			if !s.last.Record.Initialized() {
				t.Error("once-only taints could be added again")
			}
			s.Node, s.lastGood = tampered, good
			s.sync(rule("r")).has(taint, "").lacks(label).notes(plan.ReasonRecordRestored, "last copy")
		})
	}
}

func TestAnOldRecordCannotBeRolledBack(t *testing.T) {
	s := newScenario(t).sync(machine(want(taint, "")))
	old := s.last.RecordText
	s.sync(machine()).byHand(plan.Add, taint, "").byHand(plan.Update, plan.RecordKey(instance), old)
	s.lastGood = old
	s.sync(machine()).has(taint, "")
}

func TestANewerRecordIsLeftAlone(t *testing.T) {
	s := newScenario(t).byHand(plan.Add, plan.SealKey(instance), "v4-00").byHand(plan.Add, plan.RecordKey(instance), "future")
	s.sync(rule("r", want(label, ""))).wroteNothing().notes(plan.ReasonRecordNewer, "upgraded")
}

func TestEqualNodesGetEqualSeals(t *testing.T) {
	seal := func(name, value string, age time.Duration) string {
		source := machine(want(label, value), want(plan.AnnotationKey("cluster.x-k8s.io/machine"), name))
		source.ID.Name = "default/" + name
		s := newScenario(t)
		s.Now = s.Now.Add(age)
		return s.sync(source).last.Seal
	}
	if a, b := seal("a", "1", 0), seal("b", "1", time.Hour); a != b {
		t.Errorf("the seals %s and %s differ", a, b)
	}
	if seal("a", "1", 0) == seal("a", "2", 0) {
		t.Error("different labels have the same seal")
	}
}

func TestWhatDoesNotFitIsRefusedAlone(t *testing.T) {
	big := strings.Repeat("<", 4000) // six bytes each in JSON
	hog := withPriority(1, rule("hog"))
	for i := range 10 {
		hog.Wants = append(hog.Wants, want(plan.AnnotationKey(fmt.Sprint("example.com/", i)), big))
	}
	small := claim("c", want(taint, ""), want(plan.AnnotationKey("example.com/ticket"), "7"))
	s := newScenario(t).sync(hog, small).has(taint, "").has(plan.AnnotationKey("example.com/ticket"), "7")
	s.has(hog.Wants[6].Key, big).lacks(hog.Wants[8].Key).writable().notes(plan.ReasonInvalid, "256 KiB")
	s.sync(hog, small).wroteNothing()

	small.Memo = []byte(`"` + strings.Repeat("m", plan.MaxRecordBytes) + `"`)
	s.sync(hog, small).wroteNothing().notes(plan.ReasonInvalid, "sender/c")
}
