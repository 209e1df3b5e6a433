package dynamiccache

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

func TestMain(m *testing.M) { harness.Main(m) }

func paths(text string) (all [][]string) {
	for path := range strings.FieldsSeq(text) {
		all = append(all, strings.FieldsFunc(path, func(r rune) bool { return r == '.' }))
	}
	return all
}

func TestOnlyTheFieldsThatAreReadAreKept(t *testing.T) {
	const stated = `{"kind":"K","metadata":{"managedFields":[],"name":"n","resourceVersion":"7"},"spec":{"a":{"b":1,"c":2},"list":[{"x":1,"y":2}]}}`
	for read, want := range map[string]string{
		"spec.a.b":                  `{"spec":{"a":{"b":1}}}`,
		"spec.a.b spec.a":           `{"spec":{"a":{"b":1,"c":2}}}`,
		"spec.a.missing status.x":   `{"spec":{"a":{}}}`,
		"spec.list.x":               `{"spec":{"list":[{"x":1,"y":2}]}}`,
		"metadata.labels.k":         `{"metadata":{"labels":{}}}`,
		"metadata metadata.name":    `{"metadata":{"annotations":{},"labels":{},"name":"n"}}`,
		"kind . metadata.namespace": `{"kind":"K","metadata":{"annotations":{},"labels":{},"name":"n"},"spec":{"a":{"b":1,"c":2},"list":[{"x":1,"y":2}]}}`,
	} {
		raw := &unstructured.Unstructured{}
		harness.Must(t, raw.UnmarshalJSON([]byte(stated)))
		kept := (&informer{needs: needsOf([]*follower{testFollower(t, "", read)})}).trim(raw)
		if got, _ := json.Marshal(kept.content); string(got) != want || kept.ResourceVersion != "7" || raw.GetResourceVersion() != "7" {
			t.Errorf("reading %q keeps %s at version %q, want %s", read, got, kept.ResourceVersion, want)
		}
	}
}

func testFollower(t *testing.T, selector, read string) *follower {
	t.Helper()
	parsed, err := labels.Parse(selector)
	harness.Must(t, err)
	return &follower{Query: Query{Selector: parsed}, fields: FieldsOf(paths(read)...), pending: workqueue.NewTyped[cache.ObjectName]()}
}

func testObject(name, use, text string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{Object: map[string]any{"text": text}}
	o.SetName(name)
	o.SetLabels(map[string]string{"use": use, "other": "x"})
	return o
}

func TestAnObjectThatNoFollowerSelectsKeepsOnlyItsIdentity(t *testing.T) {
	i := &informer{needs: needsOf([]*follower{testFollower(t, "use=a", "text"), testFollower(t, "use notin (a,c)", "text")})}
	for use, want := range map[string]string{"a": `{"text":"t"}`, "b": `{"text":"t"}`, "c": `{"metadata":{"labels":{"use":"c"},"name":"n"}}`} {
		if got, _ := json.Marshal(i.trim(testObject("n", use, "t")).content); string(got) != want {
			t.Errorf("with use=%s it keeps %s, want %s", use, got, want)
		}
	}
}

func TestAFollowerIsTurnedAwayInTheMiddleOfARead(t *testing.T) {
	greedy, modest := testFollower(t, "", "text"), testFollower(t, "", "metadata.name")
	followers, text := []*follower{greedy, modest}, strings.Repeat("x", 1<<20)
	i, m := &informer{needs: needsOf(followers)}, newMeter()
	read := 0
	for ; read < 100 && !greedy.tooLarge.Load(); read++ {
		o := i.trim(testObject(fmt.Sprint(read), "", text))
		m.add(o, followers)
		m.add(o, followers)
	}
	if read != 2*MaxBytes>>20 || modest.tooLarge.Load() {
		t.Errorf("it was turned away after %d MiB, and the other too: %t", read, modest.tooLarge.Load())
	}
}

// With an administrator's rights, so that only labelsync itself can refuse.
func TestFollowers(t *testing.T) {
	cluster := harness.NewPrivateCluster(t)
	config, err := cluster.Plane.Config(kube.Admin)
	harness.Must(t, err)
	factory, err := NewFactory(config)
	harness.Must(t, err)
	type call struct {
		changes Changes
		err     error
	}
	follow := func(kind, read string) chan call {
		calls := make(chan call)
		scope := Scope{Kind: schema.GroupVersionKind{Version: "v1", Kind: kind}, Namespace: "default"}
		go factory.Follow(t.Context(), Query{Scope: scope, Selector: labels.Everything(), Paths: paths(read)}, func(changes Changes, err error) {
			if len(changes) == 0 && err == nil {
				return // the watch has listed again
			}
			select {
			case calls <- call{changes, err}:
			case <-t.Context().Done():
			}
		})
		return calls
	}
	expect := func(calls chan call, want string) {
		t.Helper()
		var got call
		harness.Eventually(t, "a call with "+want, func() error {
			select {
			case got = <-calls:
				return nil
			default:
				return errors.New("there is none")
			}
		})
		text, _ := json.Marshal(got.changes[cache.NewObjectName("default", "c")]["data"])
		if got.err != nil && !strings.Contains(got.err.Error(), want) || got.err == nil && string(text) != want {
			t.Fatalf("got %s and %v, want %s", text, got.err, want)
		}
	}
	expect(follow("Secret", "data"), "does not read Secrets")
	expect(follow("Binding", "target"), "cannot watch")

	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "c"}, Data: map[string]string{"a": "1", "b": "1", "unread": "1"}}
	cluster.Create(object)
	first := follow("ConfigMap", "data.a")
	expect(first, `{"a":"1"}`)

	t.Log("a follower that needs more fields, and whose handler then hangs, is not felt by the first")
	expect(follow("ConfigMap", "data.b"), `{"a":"1","b":"1"}`)
	for _, key := range []string{"unread", "b", "a"} {
		cluster.Edit(object, func() { object.Data[key] = "2" })
	}
	expect(first, `{"a":"2","b":"2"}`)
	cluster.Delete(object)
	expect(first, "null")
}
