package kube

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

const (
	crds    = "customresourcedefinitions"
	widgets = "widgets"
	crdName = "widgets.example.com"
	// liveCRD stands in server.refuse for reading the one CRD, as against listing and watching it.
	liveCRD = crds + "/" + crdName
)

var widgetResource = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: widgets}

// server answers a real client's reads from memory. A socket would stop synctest's clock.
type server struct {
	client dynamic.Interface
	// streams says whether a watch can send the initial list.
	streams bool

	mu sync.Mutex
	// history has every event, and the one at index i has version i+1. Watches cannot resume from before compacted.
	history   []event
	compacted int
	watches   map[chan event]string
	refusals  map[string]int
	requests  []*http.Request
}

type event struct {
	resource string
	Type     watch.EventType `json:"type"`
	Object   any             `json:"object"`
}

// withServer runs the test on a fake clock, once for each way in which an informer can read.
func withServer(t *testing.T, test func(*testing.T, *server)) {
	for name, streams := range map[string]bool{"listed": false, "streamed": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &server{streams: streams, watches: map[chan event]string{}, refusals: map[string]int{}}
				s.client = dynamic.NewForConfigOrDie(Tune(&rest.Config{Host: "http://server.invalid", Transport: s}))
				s.put("namespaces", "default") // a server is never at version 0
				test(t, s)
			})
		})
	}
}

// pass returns once all that falls due in that time is done.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// recovery is longer than any backoff that these tests provoke.
const recovery = time.Minute

func (s *server) record(resource string, eventType watch.EventType, object *unstructured.Unstructured) {
	s.mu.Lock()
	object.SetResourceVersion(strconv.Itoa(len(s.history) + 1))
	e := event{resource, eventType, object}
	s.history = append(s.history, e)
	for events, watched := range s.watches {
		if watched == resource {
			events <- e
		}
	}
	s.mu.Unlock()
	synctest.Wait()
}

func newObject(name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Widget"}}
	object.SetName(name)
	return object
}

func (s *server) put(resource string, names ...string) {
	for _, name := range names {
		s.record(resource, watch.Added, newObject(name))
	}
}

func (s *server) delete(resource string, names ...string) {
	for _, name := range names {
		s.record(resource, watch.Deleted, newObject(name))
	}
}

// install puts an established CRD that serves v1, after any edits.
func (s *server) install(uid types.UID, edits ...func(*unstructured.Unstructured)) {
	crd := newObject(crdName)
	crd.SetUID(uid)
	serving("v1")(crd)
	crd.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": "Established", "status": "True", "lastTransitionTime": nil}}}
	for _, edit := range edits {
		edit(crd)
	}
	s.record(crds, watch.Modified, crd)
}

func serving(version string) func(*unstructured.Unstructured) {
	return func(crd *unstructured.Unstructured) {
		crd.Object["spec"] = map[string]any{"versions": []any{map[string]any{"name": version, "served": true, "storage": true}}}
	}
}

// refuse answers requests with that status from now on, or as usual if it is 0.
func (s *server) refuse(resource string, status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals[resource] = status
}

// interrupt ends the resource's watches, and changes the server before any is resumed.
func (s *server) interrupt(resource string, change func()) {
	pass(time.Minute) // an informer does not resume a very short watch
	s.mu.Lock()
	for events, watched := range s.watches {
		if watched == resource {
			close(events)
			delete(s.watches, events)
		}
	}
	change()
	s.mu.Unlock()
	synctest.Wait()
}

// count returns how many requests matched.
func (s *server) count(matches func(*http.Request) bool) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, request := range s.requests {
		if matches(request) {
			n++
		}
	}
	return n
}

func (s *server) objects(resource string) map[string]any {
	objects := map[string]any{}
	for _, e := range s.history {
		if name := e.Object.(metav1.Object).GetName(); e.resource == resource && e.Type == watch.Deleted {
			delete(objects, name)
		} else if e.resource == resource {
			objects[name] = e.Object
		}
	}
	return objects
}

func (s *server) RoundTrip(request *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	path := strings.SplitN(request.URL.Path, "/", 5)[4] // after /apis/GROUP/VERSION/
	resource, name, _ := strings.Cut(path, "/")
	query, objects := request.URL.Query(), s.objects(resource)
	switch {
	case s.refusals[path] != 0:
		return respond(s.refusals[path], failure(s.refusals[path]))
	case query.Has("sendInitialEvents") && !s.streams:
		return respond(http.StatusBadRequest, failure(http.StatusBadRequest))
	case query.Has("watch"):
		return s.watch(request, resource), nil
	case name == "":
		return respond(http.StatusOK, map[string]any{
			"apiVersion": "v1", "kind": "List", "metadata": metav1.ListMeta{ResourceVersion: strconv.Itoa(len(s.history))}, "items": slices.Collect(maps.Values(objects)),
		})
	case objects[name] == nil:
		return respond(http.StatusNotFound, failure(http.StatusNotFound))
	}
	return respond(http.StatusOK, objects[name])
}

func (s *server) watch(request *http.Request, resource string) *http.Response {
	events := make(chan event, 100)
	s.watches[events] = resource
	switch from, _ := strconv.Atoi(request.URL.Query().Get("resourceVersion")); {
	case request.URL.Query().Has("sendInitialEvents"):
		for _, object := range s.objects(resource) {
			events <- event{Type: watch.Added, Object: object}
		}
		end := newObject("")
		end.SetResourceVersion(strconv.Itoa(len(s.history)))
		end.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		events <- event{Type: watch.Bookmark, Object: end}
	case from < s.compacted:
		events <- event{Type: watch.Error, Object: failure(http.StatusGone)}
	default:
		for _, e := range s.history[min(from, len(s.history)):] {
			if e.resource == resource {
				events <- e
			}
		}
	}
	body, sender := io.Pipe()
	go func() {
		defer sender.Close()
		for {
			select {
			case e, open := <-events:
				if !open || json.NewEncoder(sender).Encode(e) != nil {
					return
				}
			case <-request.Context().Done():
				return
			}
		}
	}()
	return response(http.StatusOK, body)
}

func failure(code int) metav1.Status {
	return metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: int32(code), Message: http.StatusText(code)}
}

func respond(code int, body any) (*http.Response, error) {
	text, err := json.Marshal(body)
	return response(code, io.NopCloser(bytes.NewReader(text))), err
}

func response(code int, body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}

func trimWidget(raw *unstructured.Unstructured) *metav1.ObjectMeta {
	meta := Identity(raw)
	meta.Labels = raw.GetLabels()
	return &meta
}

func namesOf(objects []*metav1.ObjectMeta) string {
	var names []string
	for _, object := range objects {
		names = append(names, object.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}
