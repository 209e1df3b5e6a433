// Package audit publishes the CloudEvents that say what labelsync did.
package audit

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// The oldest events go when either limit is reached.
const (
	MaxAge   = 30 * 24 * time.Hour
	MaxBytes = 256 << 20
)

// StreamName is the audit stream of an installation.
func StreamName(instance string) string { return instance + "-audit" }

// NodeSubject carries the changes to one Node.
func NodeSubject(instance, cluster, node string) string {
	return instance + ".audit.node." + bus.ClusterToken(cluster) + "." + node
}

// RefusedSubject carries the refusals of one sender's events. sender is a valid name, or empty.
func RefusedSubject(instance, sender string) string {
	return instance + ".audit.refused." + cmp.Or(sender, "_")
}

// Log is the audit stream.
type Log struct {
	conn   *bus.Conn
	source string
}

// NewLog does not contact NATS. role names the publisher in each event's source.
func NewLog(conn *bus.Conn, role string) *Log {
	return &Log{conn: conn, source: "/labelsync/" + conn.Instance + "/" + role}
}

// Open creates the stream if it is missing.
func (l *Log) Open(ctx context.Context) (jetstream.Stream, error) {
	return l.conn.EnsureStream(ctx, jetstream.StreamConfig{
		Name:        StreamName(l.conn.Instance),
		Description: "labelsync: what changed, and why",
		Subjects:    []string{l.conn.Instance + ".audit.>"},
		MaxAge:      MaxAge, MaxBytes: MaxBytes, Storage: jetstream.FileStorage,
		// Waiting for the disk would pace all writes to Nodes.
		PersistMode: l.conn.PersistWithoutSync(),
	})
}

// NodeChanged records the changes that gave node the version resourceVersion.
// Those that do not fit in one message are split between several events.
func (l *Log) NodeChanged(ctx context.Context, cluster string, node *corev1.Node, resourceVersion string, changes []plan.Change) error {
	data := api.NodeChanged{Cluster: cluster, Node: node.Name, UID: string(node.UID), ResourceVersion: resourceVersion}
	for _, change := range changes {
		data.Changes = append(data.Changes, EntryChange(change))
	}
	e := l.NewEvent(api.NodeChangedType, node.Name)
	if err := e.SetData(event.ApplicationJSON, data); err != nil {
		return err
	}
	err := l.Publish(ctx, NodeSubject(l.conn.Instance, cluster, node.Name), e)
	if half := len(changes) / 2; half > 0 && errors.Is(err, nats.ErrMaxPayload) {
		return errors.Join(l.NodeChanged(ctx, cluster, node, resourceVersion, changes[:half]), l.NodeChanged(ctx, cluster, node, resourceVersion, changes[half:]))
	}
	return err
}

// NewEvent starts an audit event from this publisher.
func (l *Log) NewEvent(eventType, subject string) event.Event {
	e := event.New()
	e.SetID(rand.Text())
	e.SetSource(l.source)
	e.SetType(eventType)
	e.SetSubject(subject)
	e.SetTime(time.Now().UTC())
	return e
}

// Publish stores the event in structured mode, and creates the stream again if it was lost.
func (l *Log) Publish(ctx context.Context, subject string, e event.Event) error {
	data, err := json.Marshal(e)
	if err != nil {
		return fmt.Errorf("encoding an audit event: %w", err)
	}
	message := &nats.Msg{Subject: subject, Data: data, Header: nats.Header{"Content-Type": {event.ApplicationCloudEventsJSON}}}
	return l.conn.PublishOrCreate(ctx, message, l.Open)
}

// EntryChange is the public form of a change.
func EntryChange(change plan.Change) api.EntryChange {
	public := api.EntryChange{
		Action: string(change.Action), Kind: string(change.Key.Kind), Key: change.Key.Name, Effect: string(change.Key.Effect),
		Previous: change.Previous, Source: change.Source.String(), Claim: change.Source.Claim,
		Event: eventOf(change.Cause), Note: change.Cause.Note, User: change.Cause.User, Check: change.Cause.Check,
	}
	if !change.Action.Removes() {
		public.Value = &change.Value
	}
	return public
}

func eventOf(cause plan.Cause) *api.EventRef {
	if cause.ID == "" {
		return nil
	}
	return &api.EventRef{Source: cause.Source, ID: cause.ID}
}
