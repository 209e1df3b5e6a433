package work

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/types"

	workv1 "github.com/labelsync/labelsync/proto/labelsync/work/v1"
	"github.com/labelsync/labelsync/services/internal/plan"
)

const (
	// evictionType is in the family of the Nodes' events, so a worker that lacks it asks to be upgraded.
	evictionType = eventTypeFamily + "eviction.v1"
	// evictionToken takes the place of a Node's name in the subject, and is no valid name.
	evictionToken = "_pod."

	// EvictionTimeout is how long a worker waits for the answer to an eviction that it has begun.
	EvictionTimeout = 10 * time.Second
)

// Eviction tells a worker to take one Pod off a Node.
type Eviction struct {
	ID                   string
	Node, Namespace, Pod string
	UID                  types.UID
	// Force deletes the Pod, past its PodDisruptionBudget.
	Force bool
	// Deadline is when the eviction may no longer begin. Nothing else takes it back.
	Deadline time.Time
	Source   plan.SourceID
	Cause    plan.Cause
}

// PublishEviction replaces the one that waits for the same Pod.
func (q *Queue) PublishEviction(ctx context.Context, e Eviction) error {
	if err := q.conn.Connected(); err != nil {
		return err
	}
	message, err := q.evictionMessage(e, time.Now())
	if err != nil {
		return err
	}
	_, err = q.conn.JetStream.PublishMsg(ctx, message)
	return err
}

func (q *Queue) evictionMessage(e Eviction, now time.Time) (*nats.Msg, error) {
	data, err := proto.Marshal(&workv1.Eviction{
		Node: e.Node, Namespace: e.Namespace, Pod: e.Pod, Uid: string(e.UID), Force: e.Force,
		Deadline: timestamppb.New(e.Deadline), Source: encodeID(e.Source), Cause: encodeCause(e.Cause),
	})
	return &nats.Msg{Subject: q.subjectPrefix() + evictionToken + string(e.UID), Data: data, Header: q.header(e.ID, evictionType, e.Node, now)}, err
}

// IsEviction tells the messages for DecodeEviction from those for Decode.
func IsEviction(header nats.Header) bool { return header.Get("ce-type") == evictionType }

// DecodeEviction sets ID even with an error, so that the message can be answered.
func DecodeEviction(header nats.Header, data []byte) (Eviction, error) {
	id := header.Get("ce-id")
	var wire workv1.Eviction
	if err := proto.Unmarshal(data, &wire); err != nil {
		return Eviction{ID: id}, fmt.Errorf("cannot decode the eviction: %w", err)
	}
	if wire.GetNode() == "" || wire.GetNamespace() == "" || wire.GetPod() == "" || wire.GetUid() == "" || !wire.GetDeadline().IsValid() {
		return Eviction{ID: id}, errors.New("cannot decode the eviction: it lacks the Node, the Pod, its uid or the deadline")
	}
	return Eviction{
		ID: id, Node: wire.GetNode(), Namespace: wire.GetNamespace(), Pod: wire.GetPod(), UID: types.UID(wire.GetUid()), Force: wire.GetForce(),
		Deadline: wire.GetDeadline().AsTime(), Source: decodeID(wire.GetSource()), Cause: decodeCause(wire.GetCause()),
	}, nil
}
