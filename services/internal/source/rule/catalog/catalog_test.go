package catalog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/yaml"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// fixture is what a Catalog reads. The tests run on synctest's clock.
type fixture struct {
	t       *testing.T
	catalog *Catalog

	mu      sync.Mutex
	objects map[string]*object
	crd     types.UID
	// cacheErr is what the cache knows, and liveErr what the API server would say.
	cacheErr, liveErr error
	changes, statuses int
}

func (f *fixture) List() ([]*object, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.objects)), f.cacheErr
}

func (f *fixture) Get(_, name string) (*object, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	o, found := f.objects[name]
	return o, found
}

func (f *fixture) LiveCRD(context.Context) (*kube.CRD, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return &kube.CRD{ObjectMeta: metav1.ObjectMeta{Name: "noderules", UID: f.crd}}, f.liveErr
}

func withCatalog(t *testing.T, overlay map[string]*spec.Rule, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, objects: map[string]*object{}, crd: "first"}
		var following kube.FollowerOptions[*object]
		f.catalog, following = newCatalog(Options{
			Type: NodeRules, Instance: "labelsync", Log: slog.New(slog.DiscardHandler), Overlay: overlay,
			Clock: clock.RealClock{}, OnChange: func() { f.changes++ }, OnStatus: func() { f.statuses++ },
		})
		f.catalog.follower = kube.NewFollowerOf(f, following)
		go f.catalog.Run(t.Context())
		test(f)
	})
}

// change returns once the catalog has seen the result.
func (f *fixture) change(edit func()) {
	f.mu.Lock()
	edit()
	f.mu.Unlock()
	f.catalog.follower.Enqueue()
	synctest.Wait()
}

func (f *fixture) pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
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

		f.mu.Lock()
		f.liveErr = nil // no event tells of this
		f.mu.Unlock()
		f.pass(kube.FollowerRetry)
		f.want("b", nil)
		f.wantKeeps("a", "false")
	})
}

func TestObjectsThatWentWithTheirCRDGetTimeToComeBack(t *testing.T) {
	withCatalog(t, nil, func(f *fixture) {
		f.change(func() { f.put("a", "", ""); f.put("b", "", "") })
		// The objects' events may come before the CRD's.
		f.change(func() { f.liveErr = kube.ErrCRDDeleted; clear(f.objects) })
		f.want("a? b?", kube.ErrCRDDeleted)
		f.change(func() { f.cacheErr = kube.ErrCRDDeleted })
		f.pass(48 * time.Hour)
		f.want("a? b?", kube.ErrCRDDeleted)

		f.change(func() { f.crd, f.cacheErr, f.liveErr = "second", nil, nil })
		f.pass(reinstallGrace - kube.FollowerRetry)
		f.change(func() { f.put("a", "", "") })
		f.want("a b?", kube.ErrCRDReinstalled)
		f.pass(kube.FollowerRetry)
		f.want("a", nil)
	})
}

func TestACRDThatWasMissingCountsAsReadAndGetsTheSameTime(t *testing.T) {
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
		f.change(func() { f.cacheErr = nil })
		f.want("", kube.ErrCRDReinstalled)
		f.pass(reinstallGrace)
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
