package eval

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/objects"
)

const hostCheck = "object: {apiVersion: example.com/v1, kind: Host, node: {name: object.node}}"

// pointing has, by name, how many of an object's items point to the Node, or fails.
type pointing map[string]int

const fails = -1

type finder struct {
	listed[string]
	pointing
}

func (f finder) Find(_ *corev1.Node, had []string) (found objects.Found, _ error) {
	for _, key := range slices.Sorted(maps.Keys(f.pointing)) {
		name := cache.ObjectName{Name: key}
		if f.pointing[key] == fails && slices.Contains(had, objects.Digest(name)) {
			found.Failure = errors.New(key + " fails")
		}
		for i := range f.pointing[key] {
			found.Matches = append(found.Matches, &objects.Match{Name: name, Object: map[string]any{"id": key}, Item: int64(i)})
		}
	}
	return found, nil
}

// with plans with those objects, and requires the taint to be there or not, and a note with that reason or none.
func (s *scenario) with(present pointing, tainted bool, reason string) {
	s.t.Helper()
	s.objects = present
	s.after(0, tainted)
	var reasons []string
	for _, note := range s.found.Notes {
		reasons = append(reasons, string(note.Reason))
	}
	if got := strings.Join(reasons, " "); got != reason {
		s.t.Fatalf("with %v the notes are %v, want %q", present, s.found.Notes, reason)
	}
}

func TestSeveralMatchesAreAConflictOnlyForWhatIsRead(t *testing.T) {
	const conflict = string(plan.ReasonConflict)
	for from, want := range map[string]struct{ twoItems, twoObjects, value string }{
		"'fixed'":                            {value: "fixed"},
		"objects.map(o, o.id).join('.')":     {value: "a.b"},
		"object.id":                          {twoObjects: conflict, value: "b"},
		"item":                               {twoItems: conflict, twoObjects: conflict, value: "0"},
		"size(objects) > 1 ? '' : object.id": {twoObjects: conflict, value: "b"},
	} {
		s := newScenario(t, withTaint+"when: [{"+hostCheck+`}], labelsFrom: {l: "`+from+`"}`)
		s.with(pointing{"b": 1}, true, "")
		s.with(pointing{"b": 2}, true, want.twoItems)
		s.with(pointing{"a": 1, "b": 1}, true, want.twoObjects)
		if got := s.node.Labels["l"]; got != want.value {
			t.Errorf("%s gave %q, want %q", from, got, want.value)
		}
		s.with(nil, false, "")
	}
}

func TestAFailingOrUnreadableObjectChangesNothing(t *testing.T) {
	const unknown = string(plan.ReasonSourceUnknown)
	for not, holds := range map[string]bool{"not: false, ": true, "not: true, ": false} {
		s := newScenario(t, withTaint+"when: [{"+not+hostCheck+"}]")
		s.with(pointing{"a": 1}, holds, "")
		s.restart()
		s.with(pointing{"a": fails}, holds, unknown)
		s.with(pointing{"a": fails, "b": 1}, holds, "")
		s.with(pointing{"a": fails}, holds, unknown)
		s.readErr = errors.New("forbidden")
		s.with(nil, holds, unknown)
		s.readErr = nil
		s.with(pointing{"another": fails}, !holds, "")
	}
}

func TestEntriesWaitForTheObjectsThatTheyRead(t *testing.T) {
	s := newScenario(t, withTaint+"when: [{anyOf: [{expression: 'true'}, {"+hostCheck+"}]}], labelsFrom: {l: object.id}")
	s.with(pointing{"a": 1, "b": 1}, false, string(plan.ReasonConflict))
	s.readErr = kube.NotSyncedError{What: "Hosts"}
	if s.with(nil, false, ""); !s.found.Provisional {
		t.Error("an answer from before the first read is not provisional")
	}
}

func TestANodeRemembersItsObjectsOnlyWhileThatMatters(t *testing.T) {
	remembers := func(s *scenario, want bool) {
		t.Helper()
		if record := s.node.Annotations["labelsync.io/record.i"]; strings.Contains(record, "objects") != want {
			t.Errorf("the record is %q, want objects in it: %t", record, want)
		}
	}
	s := newScenario(t, withTaint+"clearAfter: 1m, when: [{"+hostCheck+"}, {"+podCheck+"}]")
	s.with(pointing{"a": 1}, false, "")
	remembers(s, false)
	s.podReady(true)
	s.after(0, true)
	s.podReady(false)
	s.after(0, true)
	remembers(s, true)
	s.after(time.Minute, false)
	remembers(s, false)

	s = newScenario(t, "nodeSelector: {}, taint: {key: t}, until: [{"+hostCheck+"}]")
	s.node.Spec.Taints = []corev1.Taint{{Key: "t", Effect: corev1.TaintEffectNoSchedule}}
	s.with(nil, true, "")
	s.with(pointing{"a": 1, "b": 2}, false, "")
	remembers(s, false)
}
