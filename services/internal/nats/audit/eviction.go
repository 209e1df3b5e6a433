package audit

import (
	"context"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/nats/work"
)

// PodEvicted records an eviction among the changes to its Node.
func (l *Log) PodEvicted(ctx context.Context, cluster string, done work.Eviction) error {
	e := l.NewEvent(api.PodEvictedType, done.Node)
	err := e.SetData(event.ApplicationJSON, api.PodEvicted{
		Cluster: cluster, Node: done.Node, Namespace: done.Namespace, Pod: done.Pod, UID: string(done.UID), Forced: done.Force,
		Source: done.Source.String(), Claim: done.Source.Claim, Event: eventOf(done.Cause), Note: done.Cause.Note, User: done.Cause.User,
	})
	if err != nil {
		return err
	}
	return l.Publish(ctx, NodeSubject(l.conn.Instance, cluster, done.Node), e)
}
