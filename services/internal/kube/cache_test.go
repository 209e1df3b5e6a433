package kube

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
)

// observed is a cache of widgets, with what it has told its owner.
type observed struct {
	*Cache[*metav1.ObjectMeta]
	t   *testing.T
	run func(context.Context)

	mu sync.Mutex
	// changes has "+NAME" or "-NAME", and "=NAME" for the first read. health has each new Err.
	changes, health []string
	lists           atomic.Int32
}

func observe(t *testing.T, s *server) *observed {
	o := &observed{t: t}
	note := func(list *[]string, text string) {
		o.mu.Lock()
		defer o.mu.Unlock()
		*list = append(*list, text)
	}
	list, watch := ListWatch(s.client.Resource(widgetResource), metav1.ListOptions{LabelSelector: "a=b"})
	o.Cache, o.run = NewCache(CacheOptions[*unstructured.Unstructured, *metav1.ObjectMeta]{
		What: "Widgets", Example: &unstructured.Unstructured{}, List: list, Watch: watch, Trim: trimWidget,
		OnList:   func() { o.lists.Add(1) },
		OnHealth: func() { note(&o.health, fmt.Sprint(o.Err())) },
		OnChange: func(before, after *metav1.ObjectMeta, initial bool) {
			switch {
			case initial:
				note(&o.changes, "="+after.Name)
			case before == nil:
				note(&o.changes, "+"+after.Name)
			case after == nil:
				note(&o.changes, "-"+before.Name)
			}
		},
	})
	return o
}

func (o *observed) start() *observed {
	go o.run(o.t.Context())
	pass(0)
	return o
}

// want takes the changes, in any order, and the health since its last call.
func (o *observed) want(objects, changes string, health ...string) {
	o.t.Helper()
	o.mu.Lock()
	defer o.mu.Unlock()
	slices.Sort(o.changes)
	if got := namesOf(o.List()); got != objects || strings.Join(o.changes, " ") != changes || !slices.Equal(o.health, health) {
		o.t.Fatalf("the cache has %q after %q and %q, want %q after %q and %q", got, o.changes, o.health, objects, changes, health)
	}
	o.changes, o.health = nil, nil
}

const healthy = "<nil>"

func TestAFirstReadThatSucceeds(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.put(widgets, "a", "b")
		o := observe(t, s)
		if o.HasSynced() || !IsNotSynced(o.Err()) {
			t.Errorf("before its first read the cache has the error %v", o.Err())
		}
		o.start().want("a b", "=a =b", healthy)
		if !o.HasSynced() {
			t.Error("the cache has not synced")
		}
		s.put(widgets, "c")
		s.delete(widgets, "a")
		o.want("b c", "+c -a")
		if s.count(func(r *http.Request) bool { return r.URL.Query().Get("resourceVersion") == "0" }) > 0 {
			t.Error("the cache accepts a stale list")
		}
		if s.count(func(r *http.Request) bool { return r.URL.Query().Get("labelSelector") != "a=b" }) > 0 {
			t.Error("a request lacks the selector")
		}
	})
}

func TestAFirstReadThatFailsKeepsItsCauseUntilOneSucceeds(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.put(widgets, "a")
		s.refuse(widgets, http.StatusForbidden)
		o := observe(t, s).start()
		s.refuse(widgets, http.StatusUnauthorized)
		pass(recovery)
		o.want("", "", "reading Widgets: Forbidden")
		if !o.HasSynced() || !apierrors.IsForbidden(o.Err()) {
			t.Errorf("HasSynced is %t, with the error %v", o.HasSynced(), o.Err())
		}
		s.refuse(widgets, 0)
		pass(recovery)
		if o.Err() != nil || namesOf(o.List()) != "a" {
			t.Errorf("the cache has %q, with the error %v", namesOf(o.List()), o.Err())
		}
	})
}

func TestAWatchThatExpiresMissesNoChangeAndIsNoFailure(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.put(widgets, "a", "b")
		o := observe(t, s).start()
		o.want("a b", "=a =b", healthy)
		lists := o.lists.Load()
		s.interrupt(widgets, func() {
			s.history = append(s.history, event{widgets, watch.Deleted, newObject("a")}, event{widgets, watch.Added, newObject("c")})
			s.compacted = len(s.history)
		})
		pass(recovery)
		o.want("b c", "+c -a")
		if o.lists.Load() == lists {
			t.Error("its owner was not told of the second list")
		}
	})
}

func TestAfterAnOutageEverythingIsReadAgain(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.put(widgets, "a")
		o := observe(t, s).start()
		o.want("a", "=a", healthy)
		s.interrupt(widgets, func() { s.refusals[widgets] = http.StatusServiceUnavailable })
		s.delete(widgets, "a")
		pass(recovery)
		o.want("a", "", "reading Widgets: Service Unavailable")
		s.refuse(widgets, 0)
		pass(recovery)
		o.want("", "-a", healthy)
	})
}

func TestAServerThatGoesBackIsReadAgain(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.put(widgets, "old")
		backup := slices.Clone(s.history)
		o := observe(t, s).start()
		s.put(widgets, "new")
		s.delete(widgets, "old")
		o.want("new", "+new -old =old", healthy)
		s.interrupt(widgets, func() { s.history = backup })
		pass(recovery)
		o.want("old", "+old -new", "reading Widgets: the API server has gone back to an earlier state", healthy)
	})
}
