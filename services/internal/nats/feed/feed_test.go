package feed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

func TestAFloodOfRefusalsHidesNoOtherSenders(t *testing.T) {
	now := time.Now()
	var refusals Refusals
	refusals.Add("quiet", "", http.StatusForbidden, "over its quota", now)
	for i := range 100_000 {
		refusals.Add(fmt.Sprint("greedy-", i%41), fmt.Sprint("rule-", i), http.StatusBadRequest, strings.Repeat("<", 2000), now)
	}
	data := encode("id", refusals.Items(now), now, 1<<20)
	var subscriber Subscriber
	subscriber.receive("gateway", data, now)
	if len(data) > 1<<20 || !slices.ContainsFunc(subscriber.Items(now), func(item Item) bool { return strings.HasSuffix(item.Message, "over its quota") }) {
		t.Errorf("the message has %d bytes, or lacks the quiet sender", len(data))
	}
	if kept := len(refusals.Items(now)); kept != 41*maxPerSender+1 {
		t.Errorf("%d refusals are kept", kept)
	}
	if left := subscriber.Items(now.Add(2 * messageLifetime)); len(left) > 0 {
		t.Errorf("a gateway that is gone still has %d problems", len(left))
	}
	if left := refusals.Items(now.Add(2 * refusalLifetime)); len(left) > 0 {
		t.Errorf("%d old refusals are kept", len(left))
	}
}

func TestADeniedSubscriptionIsAProblem(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts NATS")
	}
	broker, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoAuthUser: "watcher", Users: []*server.User{{
		Username: "watcher", Permissions: &server.Permissions{Subscribe: &server.SubjectPermission{Allow: []string{"test.outcome.*"}}},
	}}})
	if err != nil {
		t.Fatal(err)
	}
	broker.Start()
	t.Cleanup(broker.Shutdown)
	if !broker.ReadyForConnections(2 * time.Minute) {
		t.Fatal("NATS did not start")
	}
	conn, err := bus.Connect(bus.Settings{URL: broker.ClientURL(), Replicas: 1}, "test", "watcher", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	var subscriber Subscriber
	go subscriber.Run(t.Context(), conn)
	err = wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		return slices.ContainsFunc(subscriber.Items(time.Now()), func(item Item) bool { return strings.Contains(item.Message, "test.health.*") }), nil
	})
	if err := errors.Join(err, conn.Connected()); err != nil {
		t.Error(err)
	}
}
