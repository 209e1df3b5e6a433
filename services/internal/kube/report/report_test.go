package report

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// eventRecorder stands in for the network, so that hours can pass in no time.
type eventRecorder struct {
	mu     sync.Mutex
	events []corev1.Event
}

func (r *eventRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	var event corev1.Event
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &event); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
	header := http.Header{"Content-Type": request.Header["Content-Type"]}
	return &http.Response{StatusCode: http.StatusCreated, Header: header, Body: io.NopCloser(strings.NewReader(string(body)))}, nil
}

func (r *eventRecorder) on(node string) []corev1.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e corev1.Event) bool { return !strings.HasPrefix(e.InvolvedObject.Name, node) })
}

func newReporter(t *testing.T) (*Reporter, *eventRecorder) {
	t.Helper()
	recorder := &eventRecorder{}
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "reports"}, []string{"reason"})
	reporter, err := New(&rest.Config{Host: "127.0.0.1", Transport: recorder}, "test", slog.New(slog.DiscardHandler), counter)
	if err != nil {
		t.Fatal(err)
	}
	return reporter, recorder
}

func node(name string) *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}} }

func claimNote(sender string, i int) plan.Note {
	return plan.Note{Reason: plan.ReasonConflict, Source: plan.SourceID{Kind: plan.Sender, Name: sender, Claim: fmt.Sprint(i)}}
}

func TestAFloodOfReportsDelaysNoOtherSourcesEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reporter, recorder := newReporter(t)
		for i := range 60_000 {
			reporter.Report(node("flooded"), claimNote("greedy", i))
		}
		reporter.Report(node("other"), claimNote("quiet", 0))
		go reporter.Run(t.Context())
		time.Sleep(time.Second)
		if got := recorder.on("other"); len(got) != 1 {
			t.Errorf("the other source has %d Events, want 1", len(got))
		}
	})
}

func TestAnActiveNoteAlwaysHasAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reporter, recorder := newReporter(t)
		go reporter.Run(t.Context())
		began, active := time.Now(), func() bool { return true }
		notes := []ActiveNote{
			{Node: "stuck", Note: plan.Note{Reason: plan.ReasonGateWaiting}, Since: began, StillActive: active},
			{Node: "overridden", Note: plan.Note{Reason: plan.ReasonOverridden}, Since: began, StillActive: active},
			{Node: "mended", Note: plan.Note{Reason: plan.ReasonInvalid}, Since: began, StillActive: func() bool { return false }},
		}
		for i := range 1000 {
			notes = append(notes, ActiveNote{Node: fmt.Sprint("flooded-", i%100), Note: claimNote("greedy", i), Since: began, StillActive: active})
		}
		reporter.Report(node("stuck"), notes[0].Note)
		for range 3*60 - 1 {
			time.Sleep(time.Minute)
			reporter.RepeatIfDue(func() []ActiveNote { return slices.Clone(notes) })
			if events := recorder.on("stuck"); time.Since(events[len(events)-1].LastTimestamp.Time) >= time.Hour {
				t.Fatalf("after %s the Node's last Event has expired", time.Since(began))
			}
		}
		const rounds = 5
		for name, want := range map[string]int{"stuck": 1 + rounds, "flooded": 100 * rounds, "overridden": 0, "mended": 0} {
			if got := len(recorder.on(name)); got != want {
				t.Errorf("%s has %d Events, want %d", name, got, want)
			}
		}
		flooded := recorder.on("flooded")
		if took := flooded[99].LastTimestamp.Sub(flooded[0].LastTimestamp.Time); took < 9*time.Second {
			t.Errorf("100 repeats took %s, want at most %d a second", took, repeatsPerSecond)
		}
	})
}
