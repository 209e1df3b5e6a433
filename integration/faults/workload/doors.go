package workload

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/integration/faults/greedy"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/pkg/api"
)

const (
	mainSender  = "workload"
	doorTimeout = 2 * time.Second
)

func tokenOf(sender string) string { return "the-token-of-" + sender }

// SendersFile is the gateways' senders file.
func SendersFile(inFleet bool) []byte {
	var common []string
	if inFleet {
		common = append(common, fmt.Sprintf("clusters: [%q]", fixture.Namespace+"/*"))
	}
	entries := []string{greedy.Entry(standing.Greedy.Scope, append(common, fmt.Sprint("rate: ", greedyRate))...)}
	for _, name := range []string{mainSender, restoredSender, poolSender} {
		entries = append(entries, fmt.Sprintf(`{name: %s, tokenSHA256: "%x", labels: ["example.com/*"], taints: ["example.com/*"], `+
			`effects: [NoSchedule, NoExecute], cordon: true, drain: true, maxPriority: 1, budget: {evict: unlimited, fence: unlimited}, %s}`,
			name, sha256.Sum256([]byte(tokenOf(name))), strings.Join(common, ", ")))
	}
	return []byte("senders:\n  - " + strings.Join(entries, "\n  - ") + "\n")
}

// Door is a way to hand labelsync an event.
type Door struct {
	name string
	// store returns nil only if the event is said to be stored.
	store func(ctx context.Context, sender string, event []byte) error
}

var errUnconfirmed = errors.New("the event was not confirmed")

func (d Door) deliver(ctx context.Context, sender string, event []byte) error {
	ctx, cancel := context.WithTimeout(ctx, doorTimeout)
	defer cancel()
	if err := d.store(ctx, sender, event); err != nil {
		return fmt.Errorf("%w: %w", errUnconfirmed, err)
	}
	return nil
}

func ignoreRefusal(err error) error {
	if errors.Is(err, errUnconfirmed) {
		return nil
	}
	return err
}

// Gateway posts to the gateway at a base URL.
func Gateway(name, url string) Door {
	return Door{name: name, store: func(ctx context.Context, sender string, body []byte) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/events", bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", event.ApplicationCloudEventsJSON)
		request.Header.Set("Authorization", "Bearer "+tokenOf(sender))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		problem, _ := io.ReadAll(response.Body)
		header := response.Header.Get(api.ResultHeader)
		if result, _ := api.ParseResult(header); response.StatusCode != http.StatusAccepted || result.Stored != 1 {
			return fmt.Errorf("%s: %s%s", response.Status, header, problem)
		}
		return nil
	}}
}

// Inbox publishes on NATS, where a stream keeps the event for a gateway.
func Inbox(js jetstream.JetStream) Door {
	return Door{name: "the inbox stream", store: func(ctx context.Context, sender string, body []byte) error {
		message := &nats.Msg{Subject: "labelsync.in." + sender, Data: body, Header: nats.Header{"Content-Type": {event.ApplicationCloudEventsJSON}}}
		_, err := js.PublishMsg(ctx, message, jetstream.WithRetryAttempts(0))
		return err
	}}
}
