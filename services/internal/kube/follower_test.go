package kube

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
)

const grace = 20 * time.Second

// followed is what a Follower's handler was last given.
type followed struct {
	t *testing.T

	mu      sync.Mutex
	objects string
	err     error
	calls   int
	// emptied means that some call showed no objects as the truth.
	emptied bool
}

func follow(t *testing.T, s *server, options FollowerOptions[*metav1.ObjectMeta]) *followed {
	options.What, options.Resource, options.Instance, options.Trim, options.Clock = "Widgets", widgetResource, "labelsync", trimWidget, clock.RealClock{}
	f := &followed{t: t}
	go NewFollower(s.client, options).Run(t.Context(), func(objects map[string]*metav1.ObjectMeta, err error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.objects, f.err = namesOf(slices.Collect(maps.Values(objects))), err
		f.calls, f.emptied = f.calls+1, f.emptied || err == nil && len(objects) == 0
	})
	pass(0)
	return f
}

var withGrace = FollowerOptions[*metav1.ObjectMeta]{ReinstallGrace: grace}

func (f *followed) want(objects string, err error) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.objects != objects || !errors.Is(f.err, err) {
		f.t.Fatalf("the objects are %q (%v), want %q (%v)", f.objects, f.err, objects, err)
	}
}

func TestADeletionCountsOnlyOnceTheCRDIsKnownToStand(t *testing.T) {
	for _, options := range []FollowerOptions[*metav1.ObjectMeta]{withGrace, {}} {
		withServer(t, func(t *testing.T, s *server) {
			s.install("first")
			s.put(widgets, "b", "a")
			f := follow(t, s, options)
			f.want("a b", nil)
			s.refuse(liveCRD, http.StatusServiceUnavailable)
			s.delete(widgets, "a")
			if pass(time.Minute); !apierrors.IsServiceUnavailable(f.err) {
				t.Fatalf("an unconfirmed deletion gave the error %v", f.err)
			}
			s.refuse(liveCRD, 0) // no event tells of this
			pass(retryInterval)
			f.want("b", nil)
		})
	}
}

func TestObjectsThatWentWithTheirCRDGetTimeToComeBack(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.install("first")
		s.put(widgets, "a", "b")
		f := follow(t, s, withGrace)
		// The objects' events may come before the CRD's.
		s.refuse(liveCRD, http.StatusNotFound)
		s.delete(widgets, "a", "b")
		f.want("", ErrCRDDeleted)
		s.delete(crds, crdName)
		pass(48 * time.Hour)
		f.want("", ErrCRDDeleted)

		s.refuse(liveCRD, 0)
		s.install("second")
		pass(grace - retryInterval)
		s.put(widgets, "a")
		f.want("a", ErrCRDReinstalled)
		pass(retryInterval)
		if f.want("a", nil); f.emptied {
			t.Error("at some time there seemed to be no objects")
		}
	})
}

func TestACRDThatIsReplacedUnseenGetsTheSameTime(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.install("first")
		s.put(widgets, "a")
		f := follow(t, s, withGrace)
		s.interrupt(widgets, func() { s.refusals[widgets] = http.StatusForbidden })
		s.delete(widgets, "a")
		s.refuse(widgets, 0)
		s.install("second")
		f.want("", ErrCRDReinstalled)
		pass(grace)
		f.want("", nil)
	})
}

func TestACRDThatWasMissingGetsTheSameTime(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		f := follow(t, s, withGrace)
		f.want("", ErrCRDAbsent)
		s.install("first")
		f.want("", ErrCRDReinstalled)
		pass(grace)
		f.want("", nil)
	})
}

func TestWithoutGraceOnlyADeletionReadsTheCRD(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		f := follow(t, s, FollowerOptions[*metav1.ObjectMeta]{})
		s.refuse(liveCRD, http.StatusNotFound)
		s.install("first")
		s.put(widgets, "a")
		f.want("a", nil)
		s.delete(widgets, "a")
		f.want("", ErrCRDDeleted)
	})
}

func TestAnotherInstallationsObjectIsLeftOut(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.install("first")
		s.put(widgets, "moved", "stays")
		f := follow(t, s, withGrace)
		moved := newObject("moved")
		moved.SetLabels(map[string]string{v1alpha1.InstanceLabel: "other"})
		s.record(widgets, watch.Modified, moved)
		f.want("stays", nil)
	})
}

func TestOnlyResyncCallsTheHandlerWhileNothingChanges(t *testing.T) {
	for resync, want := range map[bool]int{false: 0, true: 10} {
		withServer(t, func(t *testing.T, s *server) {
			s.install("first")
			f := follow(t, s, FollowerOptions[*metav1.ObjectMeta]{Resync: resync})
			before := f.calls
			if pass(10 * retryInterval); f.calls-before != want {
				t.Errorf("with Resync %t there were %d calls, want %d", resync, f.calls-before, want)
			}
		})
	}
}
