package audit

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/plan"
)

func TestOversizedEventIsSplitAndLosesNoChange(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, quiet := t.Context(), slog.New(slog.DiscardHandler)
	server, err := bus.Embed(t.TempDir(), quiet)
	must(err)
	t.Cleanup(server.Close)
	conn, err := bus.Connect(bus.Settings{URL: server.URL, Replicas: 1}, "test", "test", quiet)
	must(err)
	t.Cleanup(conn.Close)
	must(conn.WaitConnected(ctx))

	// Two fit in a message and three do not, so seven are halved unevenly, and twice.
	value := strings.Repeat("x", int(conn.NATS.MaxPayload())*2/5)
	changes, want := make([]plan.Change, 7), make([]string, 7)
	for i := range changes {
		want[i] = fmt.Sprint("example.com/", i)
		changes[i].Key, changes[i].Value = plan.AnnotationKey(want[i]), value
	}
	log := NewLog(conn, "worker")
	must(log.NodeChanged(ctx, "", &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "uid"}}, "7", changes))

	stream, err := log.Open(ctx)
	must(err)
	var got []string
	ids := map[string]bool{}
	for i := range stream.CachedInfo().State.Msgs {
		message, err := stream.GetMsg(ctx, i+1)
		must(err)
		var e event.Event
		var data api.NodeChanged
		must(json.Unmarshal(message.Data, &e))
		must(e.DataAs(&data))
		if ids[e.ID()] || message.Subject != NodeSubject("test", "", "a") || data.Node != "a" || data.UID != "uid" || data.ResourceVersion != "7" {
			t.Errorf("event %s on %s is a duplicate, or about version %q of Node %q (%q)", e.ID(), message.Subject, data.ResourceVersion, data.Node, data.UID)
		}
		ids[e.ID()] = true
		for _, change := range data.Changes {
			if change.Value != nil && *change.Value == value {
				got = append(got, change.Key)
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the whole changes, in order:\n%s", diff)
	}
}
