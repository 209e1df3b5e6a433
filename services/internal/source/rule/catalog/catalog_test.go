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
	"sigs.k8s.io/yaml"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// world is what a Catalog reads. The tests run on synctest's clock.
type world struct {
	t       *testing.T
	catalog *Catalog

	mu      sync.Mutex
	objects map[string]*object
	crd     types.UID
	// cacheErr is what the cache knows, and liveErr what the API server would say.
	cacheErr, liveErr error
	changes           int
}

func (w *world) list() ([]*object, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.objects)), w.cacheErr
}

func (w *world) get(name string) (*object, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	o, found := w.objects[name]
	return o, found
}

func (w *world) liveCRD(context.Context) (*kube.CRD, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return &kube.CRD{ObjectMeta: metav1.ObjectMeta{Name: "noderules", UID: w.crd}}, w.liveErr
}

func inWorld(t *testing.T, overlay map[string]*spec.Rule, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, objects: map[string]*object{}, crd: "first"}
		w.catalog = newCatalog(Options{Type: NodeRules, Instance: "labelsync", Log: slog.New(slog.DiscardHandler), Overlay: overlay, OnChange: func() { w.changes++ }})
		w.catalog.objects = w
		go w.catalog.follow(t.Context())
		test(w)
	})
}

// change returns once the catalog has seen the result.
func (w *world) change(edit func()) {
	w.mu.Lock()
	edit()
	w.mu.Unlock()
	w.catalog.poke()
	synctest.Wait()
}

func (w *world) pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// put takes further fields of the metadata and of the spec.
func (w *world) put(name, metadata, fields string) {
	raw := &unstructured.Unstructured{}
	text := fmt.Sprintf("{kind: NodeRule, metadata: {name: %s, uid: %[1]s, %s}, spec: {nodeSelector: {}, cordon: true, %s}}", name, metadata, fields)
	if err := yaml.Unmarshal([]byte(text), raw); err != nil {
		w.t.Fatal(err)
	}
	w.objects[name] = w.catalog.trim(raw)
}

// want takes the entries' names, with "?" after each one that is in doubt.
func (w *world) want(entries string, incomplete error) *Snapshot {
	w.t.Helper()
	snapshot := w.catalog.Snapshot()
	var names []string
	for _, entry := range snapshot.Entries {
		names = append(names, entry.ID.Name+map[bool]string{true: "?"}[entry.Unconfirmed != nil])
	}
	if got := strings.Join(names, " "); got != entries || !errors.Is(snapshot.Incomplete, incomplete) {
		w.t.Fatalf("the entries are %q (%v), want %q (%v)", got, snapshot.Incomplete, entries, incomplete)
	}
	return snapshot
}

func (w *world) wantKeeps(name, want string) {
	w.t.Helper()
	got := "unknown"
	if keep := w.catalog.Snapshot().Keeps(name); keep != nil {
		got = fmt.Sprint(*keep)
	}
	if got != want {
		w.t.Errorf("whether %s keeps its entries is %s, want %s", name, got, want)
	}
}

func TestADeletionCountsOnlyOnceTheCRDIsKnownToStand(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		w.change(func() { w.put("b", "", ""); w.put("a", "", "") })
		w.want("a b", nil)
		down := errors.New("the API server is down")
		w.change(func() { w.liveErr = down; delete(w.objects, "a") })
		w.pass(time.Hour)
		w.want("a? b", down)
		w.wantKeeps("a", "unknown")

		w.mu.Lock()
		w.liveErr = nil // no event tells of this
		w.mu.Unlock()
		w.pass(confirmRetry)
		w.want("b", nil)
		w.wantKeeps("a", "false")
	})
}

func TestObjectsThatWentWithTheirCRDGetTimeToComeBack(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		w.change(func() { w.put("a", "", ""); w.put("b", "", "") })
		// The objects' events may come before the CRD's.
		w.change(func() { w.liveErr = kube.ErrCRDDeleted; clear(w.objects) })
		w.want("a? b?", kube.ErrCRDDeleted)
		w.change(func() { w.cacheErr = kube.ErrCRDDeleted })
		w.pass(48 * time.Hour)
		w.want("a? b?", kube.ErrCRDDeleted)

		w.change(func() { w.crd, w.cacheErr, w.liveErr = "second", nil, nil })
		w.pass(reinstallGrace - confirmRetry)
		w.change(func() { w.put("a", "", "") })
		w.want("a b?", ErrReinstalled)
		w.pass(confirmRetry)
		w.want("a", nil)
	})
}

func TestACRDThatWasMissingCountsAsReadAndGetsTheSameTime(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		forbidden := errors.New("forbidden")
		w.change(func() { w.cacheErr = forbidden })
		if w.want("", forbidden).Read {
			w.t.Error("a list that failed counts as read")
		}
		w.change(func() { w.cacheErr = kube.ErrCRDAbsent })
		if !w.want("", kube.ErrCRDAbsent).Read {
			w.t.Error("a missing CRD does not count as read")
		}
		w.change(func() { w.cacheErr = nil })
		w.want("", ErrReinstalled)
		w.pass(reinstallGrace)
		w.want("", nil)
	})
}

func TestTheLastDeletionPolicyIsRememberedForADay(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		w.change(func() { w.put("late", "", ""); w.put("undone", "", "deletionPolicy: Keep"); w.put("next", "", "") })
		w.change(func() {
			w.put("late", "generation: 2", "deletionPolicy: Keep")
			w.put("undone", "generation: 2", "")
			delete(w.objects, "late")
			delete(w.objects, "undone")
		})
		w.wantKeeps("late", "true")
		w.wantKeeps("undone", "false")
		w.pass(rememberDeleted + time.Second)
		w.change(func() { clear(w.objects) })
		w.wantKeeps("late", "unknown")
	})
}

func TestOnlyANewGenerationMakesANewSnapshot(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		w.change(func() { w.put("a", "generation: 1", "") })
		first := w.want("a", nil).Entries[0]
		w.change(func() { w.put("a", "generation: 1, resourceVersion: '2'", "") })
		if _, current := w.catalog.Status(first); w.changes != 1 || !current {
			w.t.Errorf("after a change of status there are %d snapshots, and current is %t", w.changes, current)
		}
		w.change(func() { w.put("a", "generation: 2", "fromANewerCRD: true") })
		if _, current := w.catalog.Status(first); current || w.want("a", nil).Entries[0].Runs() {
			w.t.Error("the old generation is current, or a rule with an unknown field runs")
		}
	})
}

func TestOverlaysAndOtherInstancesHideObjects(t *testing.T) {
	file := spec.CompileRule(&v1alpha1.NodeRule{ObjectMeta: metav1.ObjectMeta{Name: "replaced"}})
	inWorld(t, map[string]*spec.Rule{"replaced": file, "hidden": nil}, func(w *world) {
		w.change(func() { w.put("replaced", "", ""); w.put("hidden", "", ""); w.put("moved", "", "") })
		w.want("moved replaced", nil)
		w.change(func() { w.put("moved", "labels: {labelsync.io/instance: other}", "") })
		if entry := w.want("replaced", nil).Entries[0]; entry.Rule != file || !entry.Overlaid() {
			w.t.Errorf("the entry is %+v, want the overlay's", entry)
		}
		w.wantKeeps("moved", "false")
	})
}
