package work

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	workv1 "github.com/labelsync/labelsync/proto/labelsync/work/v1"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// Result is how a worker's attempt ended. It is also a metric label.
type Result string

// The results.
const (
	Unchanged Result = "unchanged"
	Written   Result = "written"
	// Stale means that the Node, or the Pod to evict, has changed or gone since the event.
	Stale  Result = "stale"
	Failed Result = "failed"
	// Blocked and Expired answer only an Eviction: it was refused, or came after its deadline.
	Blocked Result = "blocked"
	Expired Result = "expired"
)

var results = map[Result]workv1.Result{
	Unchanged: workv1.Result_RESULT_UNCHANGED, Written: workv1.Result_RESULT_WRITTEN,
	Stale: workv1.Result_RESULT_STALE, Failed: workv1.Result_RESULT_FAILED,
	Blocked: workv1.Result_RESULT_BLOCKED, Expired: workv1.Result_RESULT_EXPIRED,
}

// maxReasonsBytes is shared by the refusals of one outcome, so that it fits in a message.
const maxReasonsBytes = maxMessageBytes / 4

// Outcome is a worker's answer to one event.
type Outcome struct {
	EventID string
	Node    string
	Result  Result
	// Error is the cause of Failed or Blocked.
	Error string
	// Refused entries kept their old value; the rest were written.
	Refused map[plan.Key]string
	// Landed is the Digests of the plan that was written.
	Landed map[plan.Key]uint64
}

func (q *Queue) outcomeSubject() string {
	return q.conn.Instance + ".outcome." + bus.ClusterToken(q.cluster)
}

// Answer tells the watcher, if it is listening. The watcher's timers cover a lost answer.
func (q *Queue) Answer(outcome Outcome) error {
	data, err := encodeOutcome(outcome)
	if err != nil {
		return fmt.Errorf("encoding an outcome: %w", err)
	}
	return q.conn.NATS.Publish(q.outcomeSubject(), data)
}

func encodeOutcome(outcome Outcome) ([]byte, error) {
	wire := &workv1.Outcome{EventId: text(outcome.EventID), Node: text(outcome.Node), Result: results[outcome.Result], Error: text(outcome.Error)}
	for key, reason := range outcome.Refused {
		reason = reason[:min(len(reason), maxReasonsBytes/len(outcome.Refused))]
		wire.Refusals = append(wire.Refusals, &workv1.Refusal{Key: encodeKey(key), Reason: text(reason)})
	}
	for key, digest := range outcome.Landed {
		wire.Landed = append(wire.Landed, &workv1.Landed{Key: encodeKey(key), Digest: digest})
	}
	return proto.Marshal(wire)
}

// Outcomes calls handle with each answer, one at a time, until ctx ends. Unreadable ones count as lost.
func (q *Queue) Outcomes(ctx context.Context, handle func(Outcome)) error {
	subscription, err := q.conn.NATS.Subscribe(q.outcomeSubject(), func(message *nats.Msg) {
		if outcome, err := decodeOutcome(message.Data); err == nil {
			handle(outcome)
		}
	})
	if err != nil {
		return fmt.Errorf("subscribing to outcomes: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() })
	return nil
}

func decodeOutcome(data []byte) (Outcome, error) {
	var wire workv1.Outcome
	if err := proto.Unmarshal(data, &wire); err != nil {
		return Outcome{}, err
	}
	var d decoder
	outcome := Outcome{
		EventID: wire.GetEventId(), Node: wire.GetNode(), Result: decodeEnum(&d, results, wire.GetResult()), Error: wire.GetError(),
		Refused: map[plan.Key]string{}, Landed: map[plan.Key]uint64{},
	}
	for _, refusal := range wire.GetRefusals() {
		outcome.Refused[d.key(refusal.GetKey())] = refusal.GetReason()
	}
	for _, landed := range wire.GetLanded() {
		outcome.Landed[d.key(landed.GetKey())] = landed.GetDigest()
	}
	return outcome, d.err
}
