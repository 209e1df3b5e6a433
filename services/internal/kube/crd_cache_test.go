package kube

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type customCache struct {
	*CustomCache[*metav1.ObjectMeta]
	t *testing.T
	// told is the state at the last call of OnHealth.
	told atomic.Value
}

func startCustomCache(t *testing.T, s *server) *customCache {
	c := &customCache{t: t}
	cache, run := NewCustomCache(s.client, CustomOptions[*metav1.ObjectMeta]{
		What: "Widgets", Resource: widgetResource.GroupResource(), Trim: trimWidget,
		Versions: func(*CRD) []string { return []string{"v2", "v1"} },
		OnHealth: func() {
			_, err := c.Current()
			c.told.Store(fmt.Sprint(err))
		},
	})
	c.CustomCache = cache
	go run(t.Context())
	pass(0)
	return c
}

// want takes the objects' names, or a part of the error.
func (c *customCache) want(state string) {
	c.t.Helper()
	cache, err := c.Current()
	if err == nil && namesOf(cache.List()) != state {
		c.t.Fatalf("the cache has %q, want %q", namesOf(cache.List()), state)
	}
	if err != nil && (state == "" || !strings.HasSuffix(err.Error(), state)) {
		c.t.Fatalf("the cache has the error %q, want %q", err, state)
	}
	if told := c.told.Load(); told != fmt.Sprint(err) {
		c.t.Fatalf("the cache has the error %v, but its owner was last told of %v", err, told)
	}
}

func terminating(crd *unstructured.Unstructured) { crd.SetDeletionTimestamp(new(metav1.Now())) }

func TestACRDAppearsGoesAndComesBack(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		c := startCustomCache(t, s)
		if _, err := c.Current(); !errors.Is(err, ErrCRDAbsent) || !c.HasSynced() {
			t.Fatalf("without a CRD the error is %v", err)
		}
		s.install("first", func(crd *unstructured.Unstructured) { delete(crd.Object, "status") })
		if c.want("have not been read yet"); c.HasSynced() {
			t.Error("a CRD that is not established counts as read")
		}
		s.install("first")
		s.put(widgets, "one")
		c.want("one")

		s.install("first", terminating)
		c.want(ErrCRDDeleted.Error())
		s.delete(widgets, "one")
		s.delete(crds, crdName)
		c.want(ErrCRDDeleted.Error())

		s.install("second")
		s.put(widgets, "two")
		c.want("two")
	})
}

func TestTheObjectsOfAReplacedCRDAreReadAfresh(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.install("first")
		s.put(widgets, "one")
		c := startCustomCache(t, s)
		c.want("one")
		s.refuse(widgets, http.StatusForbidden) // the watch that is open goes on
		s.install("second")
		c.want("Forbidden")
	})
}

func TestTheBestServedVersionIsRead(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.install("first")
		s.put(widgets, "one")
		c := startCustomCache(t, s)
		s.install("first", serving("v2"))
		c.want("one")
		if s.count(func(r *http.Request) bool { return r.URL.Path == "/apis/example.com/v2/widgets" }) == 0 {
			t.Error("v2 was not read")
		}
		s.install("first", serving("v3"))
		c.want(`serves ["v3"]: expected v2 or v1`)
	})
}

func TestNotFoundIsASlowStartOnlyAtFirst(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.install("first")
		s.refuse(widgets, http.StatusNotFound)
		c := startCustomCache(t, s)
		pass(servingDelay - time.Millisecond)
		c.want("have not been read yet")
		pass(time.Millisecond)
		c.want("Not Found")
	})
}

func TestObjectsAreNotTrustedWhileCRDsCannotBeReadNorListedAgainAfterwards(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.install("first")
		s.put(widgets, "one")
		c := startCustomCache(t, s)
		ofWidgets := func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/widgets") }
		reads := s.count(ofWidgets)
		s.interrupt(crds, func() { s.refusals[crds] = http.StatusForbidden })
		c.want("Forbidden")
		s.refuse(crds, 0)
		pass(recovery)
		if c.want("one"); s.count(ofWidgets) != reads {
			t.Error("the objects were listed again")
		}
	})
}

func TestGetLiveTellsAMissingObjectFromAFailure(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.install("first")
		s.put(widgets, "one")
		c := startCustomCache(t, s)
		for name, want := range map[string]bool{"one": true, "two": false} {
			if _, found, err := c.GetLive(t.Context(), "", name); found != want || err != nil {
				t.Errorf("for %s found is %t, with the error %v", name, found, err)
			}
		}
		s.refuse(widgets+"/one", http.StatusForbidden)
		if _, _, err := c.GetLive(t.Context(), "", "one"); !apierrors.IsForbidden(err) {
			t.Errorf("a refused read gave %v", err)
		}
	})
}
