// Package greedy is a sender with a narrow scope that uses all that it is allowed.
// The fault workload and the benchmarks run it beside other sources.
package greedy

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/integration/harness/await"
	"github.com/labelsync/labelsync/pkg/api"
)

const (
	name  = "greedy"
	token = "the-greedy-sender's-token"
	// Prefix begins each key that the sender may set.
	Prefix = "greedy.example.com/"
)

// Entry returns the sender's entry for a senders file, in YAML's flow style, with any further fields.
func Entry(scope []string, fields ...string) string {
	fields = append(fields, "name: "+name, fmt.Sprintf(`tokenSHA256: "%x"`, sha256.Sum256([]byte(token))),
		fmt.Sprintf("nodeSelector: %q", selector(scope)), fmt.Sprintf("labels: [%q], annotations: [%[1]q], taints: [%[1]q]", Prefix+"*"))
	return "{" + strings.Join(fields, ", ") + "}"
}

func selector(nodes []string) string {
	return "kubernetes.io/hostname in (" + strings.Join(nodes, ",") + ")"
}

// Sender is safe for concurrent use.
type Sender struct {
	// URL is a gateway's base URL.
	URL       string
	JetStream jetstream.JetStream
	// Cluster is empty outside a fleet.
	Cluster string
	// Crowded Nodes get more claims than fit. Looping Nodes get two claims that undo each other.
	Crowded, Looping []string
	// Clients is how many requests it makes at once.
	Clients int
	// Backlog is how many events it leaves on NATS at a time, unless it is refused first.
	Backlog int

	serial atomic.Int64
}

// value is new each time and always as long, so that a renewal is a change that needs no more quota.
func (s *Sender) value(length int) string { return fmt.Sprintf("%0*d", length, s.serial.Add(1)) }

type cloudEvent[T api.Claim | api.ClaimsReplace] struct {
	SpecVersion string `json:"specversion"`
	ID          string `json:"id"`
	Source      string `json:"source"`
	Type        string `json:"type"`
	Data        T      `json:"data"`
}

func (s *Sender) setEvent(claim api.Claim) cloudEvent[api.Claim] {
	claim.Cluster = s.Cluster
	return cloudEvent[api.Claim]{"1.0", rand.Text(), "/greedy", api.ClaimSetType, claim}
}

func (s *Sender) set(ctx context.Context, claims ...api.Claim) error {
	events := make([]cloudEvent[api.Claim], len(claims))
	for i, claim := range claims {
		events[i] = s.setEvent(claim)
	}
	return post(ctx, s.URL, events...)
}

// Release ends all of the sender's claims. That must work at any limit.
func (s *Sender) Release(ctx context.Context) error { return s.release(ctx, "") }

func (s *Sender) release(ctx context.Context, prefix string) error {
	inventory := api.ClaimsReplace{Prefix: prefix, Cluster: s.Cluster, Claims: []api.Claim{}, Force: true}
	return retry(ctx, func() error {
		return post(ctx, s.URL, cloudEvent[api.ClaimsReplace]{"1.0", rand.Text(), "/greedy", api.ClaimsReplaceType, inventory})
	})
}

var (
	errOverQuota   = errors.New("over a quota")
	errInvalid     = errors.New("invalid")
	errUnavailable = errors.New("unavailable")
)

// retry repeats a request until the gateway has judged it.
func retry(ctx context.Context, request func() error) error {
	return await.Until(ctx, "an answer to the greedy sender", func() error {
		err := request()
		if errors.Is(err, errOverQuota) || errors.Is(err, errInvalid) {
			return await.Hopeless(err)
		}
		return err
	})
}

func post[T api.Claim | api.ClaimsReplace](ctx context.Context, url string, events ...cloudEvent[T]) error {
	body, err := json.Marshal(events)
	if err != nil {
		return err
	}
	response, err := do(ctx, http.MethodPost, url+"/v1/events", body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	problem, _ := io.ReadAll(response.Body)
	switch response.StatusCode {
	case http.StatusAccepted:
		return nil
	case http.StatusForbidden:
		return fmt.Errorf("%w: %s", errOverQuota, problem)
	case http.StatusServiceUnavailable:
		return fmt.Errorf("%w: %s", errUnavailable, problem)
	default:
		return fmt.Errorf("%w: %s", errInvalid, problem)
	}
}

// client keeps a connection for each of the Clients.
var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

func do(ctx context.Context, method, url string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", event.ApplicationCloudEventsBatchJSON)
	request.Header.Set("Authorization", "Bearer "+token)
	return client.Do(request)
}
