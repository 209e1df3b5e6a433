package catalog

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// fixture gives a Catalog what its kube.Follower, which does not run, would.
type fixture struct {
	t       *testing.T
	catalog *Catalog
	clock   *clocktesting.FakePassiveClock

	objects map[string]*object
	// cacheErr means that nothing can be read, and liveErr that deletions are not confirmed.
	cacheErr, liveErr error
	changes, statuses int
}

func withCatalog(t *testing.T, overlay map[string]*spec.Rule, test func(*fixture)) {
	f := &fixture{t: t, objects: map[string]*object{}, clock: clocktesting.NewFakePassiveClock(time.Unix(0, 0))}
	f.catalog = New(dynamic.NewForConfigOrDie(&rest.Config{Host: "server.invalid"}), Options{
		Type: NodeRules, Instance: "labelsync", Log: slog.New(slog.DiscardHandler), Overlay: overlay,
		Clock: f.clock, OnChange: func() { f.changes++ }, OnStatus: func() { f.statuses++ },
	})
	test(f)
}

func (f *fixture) change(edit func()) {
	if edit(); f.cacheErr != nil {
		f.catalog.update(nil, f.cacheErr)
		return
	}
	ours := maps.Clone(f.objects)
	maps.DeleteFunc(ours, func(_ string, o *object) bool { return kube.InstanceOf(o.Labels) != "labelsync" })
	f.catalog.update(ours, f.liveErr)
}

func (f *fixture) pass(d time.Duration) {
	f.change(func() { f.clock.SetTime(f.clock.Now().Add(d)) })
}

// put takes further fields of the metadata and of the spec.
func (f *fixture) put(name, metadata, fields string) {
	raw := &unstructured.Unstructured{}
	text := fmt.Sprintf("{kind: NodeRule, metadata: {name: %s, uid: %[1]s, %s}, spec: {nodeSelector: {}, cordon: true, %s}}", name, metadata, fields)
	if err := yaml.Unmarshal([]byte(text), raw); err != nil {
		f.t.Fatal(err)
	}
	f.objects[name] = f.catalog.trim(raw)
}

// want takes the entries' names, with "?" after each one that is unconfirmed.
func (f *fixture) want(entries string, incomplete error) *Snapshot {
	f.t.Helper()
	snapshot := f.catalog.Snapshot()
	var names []string
	for _, entry := range snapshot.Entries {
		names = append(names, entry.ID.Name+map[bool]string{true: "?"}[entry.Unconfirmed != nil])
	}
	if got := strings.Join(names, " "); got != entries || !errors.Is(snapshot.Incomplete, incomplete) {
		f.t.Fatalf("the entries are %q (%v), want %q (%v)", got, snapshot.Incomplete, entries, incomplete)
	}
	return snapshot
}

func (f *fixture) wantKeeps(name, want string) {
	f.t.Helper()
	got := "unknown"
	if keep := f.catalog.Snapshot().Keeps(name); keep != nil {
		got = fmt.Sprint(*keep)
	}
	if got != want {
		f.t.Errorf("whether %s keeps its entries is %s, want %s", name, got, want)
	}
}

func TestADeletionCountsOnlyOnceTheCRDIsKnownToStand(t *testing.T) {
	withCatalog(t, nil, func(f *fixture) {
		f.change(func() { f.put("b", "", ""); f.put("a", "", "") })
		f.want("a b", nil)
		down := errors.New("the API server is down")
		f.change(func() { f.liveErr = down; delete(f.objects, "a") })
		f.pass(time.Hour)
		f.want("a? b", down)
		f.wantKeeps("a", "unknown")

		f.change(func() { f.liveErr = nil })
		f.want("b", nil)
		f.wantKeeps("a", "false")
	})
}

func TestObjectsThatWentWithTheirCRDStayUnconfirmed(t *testing.T) {
	withCatalog(t, nil, func(f *fixture) {
		f.change(func() { f.put("a", "", ""); f.put("b", "", "") })
		// The objects' events may come before the CRD's.
		f.change(func() { f.liveErr = kube.ErrCRDDeleted; clear(f.objects) })
		f.want("a? b?", kube.ErrCRDDeleted)
		f.change(func() { f.cacheErr = kube.ErrCRDDeleted })
		f.pass(48 * time.Hour)
		f.want("a? b?", kube.ErrCRDDeleted)

		f.change(func() { f.cacheErr, f.liveErr = nil, kube.ErrCRDReinstalled })
		f.change(func() { f.put("a", "", "") })
		f.want("a b?", kube.ErrCRDReinstalled)
		f.change(func() { f.liveErr = nil })
		f.want("a", nil)
	})
}

func TestACRDThatWasMissingCountsAsRead(t *testing.T) {
	withCatalog(t, nil, func(f *fixture) {
		forbidden := errors.New("forbidden")
		f.change(func() { f.cacheErr = forbidden })
		if f.want("", forbidden).Listed {
			f.t.Error("a list that failed counts as read")
		}
		f.change(func() { f.cacheErr = kube.ErrCRDAbsent })
		if !f.want("", kube.ErrCRDAbsent).Listed {
			f.t.Error("a missing CRD does not count as read")
		}
		f.change(func() { f.cacheErr, f.liveErr = nil, kube.ErrCRDReinstalled })
		f.want("", kube.ErrCRDReinstalled)
		f.change(func() { f.liveErr = nil })
		f.want("", nil)
	})
}

func TestTheLastDeletionPolicyIsRememberedForADay(t *testing.T) {
	withCatalog(t, nil, func(f *fixture) {
		f.change(func() { f.put("late", "", ""); f.put("undone", "", "deletionPolicy: Keep"); f.put("next", "", "") })
		f.change(func() {
			f.put("late", "generation: 2", "deletionPolicy: Keep")
			f.put("undone", "generation: 2", "")
			delete(f.objects, "late")
			delete(f.objects, "undone")
		})
		f.wantKeeps("late", "true")
		f.wantKeeps("undone", "false")
		f.pass(rememberDeleted + time.Second)
		f.change(func() { clear(f.objects) })
		f.wantKeeps("late", "unknown")
	})
}

func TestOnlyANewGenerationMakesANewSnapshot(t *testing.T) {
	withCatalog(t, nil, func(f *fixture) {
		f.change(func() { f.put("a", "generation: 1", "") })
		first := f.want("a", nil).Entries[0]
		f.change(func() { f.put("a", "generation: 1, resourceVersion: '2'", "") })
		if _, current := f.catalog.Status(first); f.changes != 1 || !current {
			f.t.Errorf("after a change of status there are %d snapshots, and current is %t", f.changes, current)
		}
		f.change(func() { f.put("a", "generation: 2", "fromANewerCRD: true") })
		if _, current := f.catalog.Status(first); current || f.want("a", nil).Entries[0].Runs() {
			f.t.Error("the old generation is current, or a rule with an unknown field runs")
		}
	})
}

func TestOverlaysAndOtherInstancesHideObjects(t *testing.T) {
	file := spec.CompileRule(&v1alpha1.NodeRule{ObjectMeta: metav1.ObjectMeta{Name: "replaced"}})
	withCatalog(t, map[string]*spec.Rule{"replaced": file, "hidden": nil}, func(f *fixture) {
		f.change(func() { f.put("replaced", "", ""); f.put("hidden", "", ""); f.put("moved", "", "") })
		f.want("moved replaced", nil)
		f.change(func() { f.put("moved", "labels: {labelsync.io/instance: other}", "") })
		if entry := f.want("replaced", nil).Entries[0]; entry.Rule != file || !entry.Overlaid() {
			f.t.Errorf("the entry is %+v, want the overlay's", entry)
		}
		f.wantKeeps("moved", "false")
	})
}

func TestAnObjectThatIsCreatedAgainIsCompiledAgain(t *testing.T) {
	withCatalog(t, nil, func(f *fixture) {
		f.change(func() { f.put("a", "generation: 1", "") })
		first := f.want("a", nil).Entries[0]
		f.change(func() { f.put("a", "generation: 1", "suspend: true"); f.objects["a"].UID = "another" })
		if _, current := f.catalog.Status(first); current || !f.want("a", nil).Entries[0].Suspend {
			t.Error("the deleted object still counts")
		}
	})
}

func TestAnOutageKeepsTheRulesAndWritesNoStatus(t *testing.T) {
	withCatalog(t, nil, func(f *fixture) {
		f.change(func() { f.put("a", "", "") })
		before, down := f.want("a", nil).Entries[0], errors.New("down")
		f.change(func() { f.cacheErr = down })
		if _, current := f.catalog.Status(before); current || !f.want("a?", down).Listed {
			t.Error("a status that cannot be read is current, or the rules count as never listed")
		}
		f.change(func() { f.cacheErr = nil })
		if f.want("a", nil).Entries[0].Rule != before.Rule {
			t.Error("the rule was compiled again")
		}
		f.change(func() { f.put("a", "resourceVersion: '2'", "") })
		if f.changes != 3 || f.statuses != 4 {
			t.Errorf("there were %d snapshots and %d calls of OnStatus, want 3 and 4", f.changes, f.statuses)
		}
	})
}
