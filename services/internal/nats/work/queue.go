// Package work is the queue between the watcher and the workers: its stream, its
// events and the outcomes that come back.
package work

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

// AckWait is how long a crashed worker's events wait for another.
const AckWait = 10 * time.Second

// Codes with which JetStream says that it has no memory store, or no room in it.
const (
	codeNoSuitablePeers       jetstream.ErrorCode = 10005
	codeInsufficientResources jetstream.ErrorCode = 10023
	codeInsufficientMemory    jetstream.ErrorCode = 10028
)

const fleetConsumerPrefix = "workers-"

// Queue holds at most one event for each Node of one cluster, and one Eviction for each Pod.
type Queue struct {
	conn *bus.Conn
	// cluster is NAMESPACE/NAME in a fleet, and empty otherwise.
	cluster string
}

// NewQueue does not contact NATS.
func NewQueue(conn *bus.Conn, cluster string) *Queue { return &Queue{conn: conn, cluster: cluster} }

// StreamName is the work stream of an installation.
func StreamName(instance string) string { return instance + "-work" }

// ConsumerName is the consumer that the workers of one cluster share.
func ConsumerName(cluster string) string {
	if cluster == "" {
		return "workers"
	}
	return fleetConsumerPrefix + bus.ClusterToken(cluster)
}

// The Node's name follows as it is: its dots only add tokens.
func (q *Queue) subjectPrefix() string {
	return q.conn.Instance + ".work." + bus.ClusterToken(q.cluster) + "."
}

// Open creates the stream and the consumer where they are missing.
func (q *Queue) Open(ctx context.Context) (jetstream.Consumer, error) {
	stream, err := q.stream(ctx)
	if err != nil {
		return nil, err
	}
	name := ConsumerName(q.cluster)
	consumer, err := stream.Consumer(ctx, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: name, FilterSubject: q.subjectPrefix() + ">",
			AckPolicy: jetstream.AckExplicitPolicy, AckWait: AckWait,
			// Workers fetch only what they can start, so these need not bound anything.
			MaxAckPending: -1, MaxWaiting: 10_000,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("opening consumer %s: %w", name, err)
	}
	return consumer, nil
}

func (q *Queue) stream(ctx context.Context) (jetstream.Stream, error) {
	config := jetstream.StreamConfig{
		Name:        StreamName(q.conn.Instance),
		Description: "labelsync: the newest inputs of each Node that needs a write",
		Subjects:    []string{q.conn.Instance + ".work.>"},
		Retention:   jetstream.WorkQueuePolicy,
		// A new event replaces its Node's old one, and a full store never drops another Node's.
		MaxMsgsPerSubject: 1,
		Discard:           jetstream.DiscardNew,
		// The watcher can rebuild the queue, so it need not wait for a single server's disk.
		Storage: jetstream.MemoryStorage,
	}
	// A replica in memory comes back empty, and a majority that includes an empty one
	// elects no leader: the queue would stand still until every server was back.
	if q.conn.Replicas > 1 {
		config.Storage = jetstream.FileStorage
	}
	stream, err := q.conn.EnsureStream(ctx, config)
	if bus.HasErrorCode(err, codeInsufficientMemory, codeInsufficientResources, codeNoSuitablePeers) {
		config.Storage = jetstream.FileStorage
		return q.conn.EnsureStream(ctx, config)
	}
	return stream, err
}

// Clear drops the cluster's waiting events.
func (q *Queue) Clear(ctx context.Context) error {
	stream, err := q.stream(ctx)
	if err != nil {
		return err
	}
	if err := stream.Purge(ctx, jetstream.WithPurgeSubject(q.subjectPrefix()+">")); err != nil {
		return fmt.Errorf("clearing the queue: %w", err)
	}
	return nil
}

// Join returns the consumer for a worker. In a fleet only the watcher creates
// it, or a worker would bring back the queue of a cluster that was dropped.
func (q *Queue) Join(ctx context.Context) (jetstream.Consumer, error) {
	if q.cluster == "" {
		return q.Open(ctx)
	}
	return q.conn.JetStream.Consumer(ctx, StreamName(q.conn.Instance), ConsumerName(q.cluster))
}

// Delete removes the events and the consumer of a cluster that is gone.
func (q *Queue) Delete(ctx context.Context) error {
	if err := q.Clear(ctx); err != nil {
		return err
	}
	err := q.conn.JetStream.DeleteConsumer(ctx, StreamName(q.conn.Instance), ConsumerName(q.cluster))
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil
	}
	return err
}

// FleetClusters lists the clusters of a fleet that have a queue.
func FleetClusters(ctx context.Context, conn *bus.Conn) ([]string, error) {
	stream, err := NewQueue(conn, "").stream(ctx)
	if err != nil {
		return nil, err
	}
	var clusters []string
	names := stream.ConsumerNames(ctx)
	for name := range names.Name() {
		if token, inFleet := strings.CutPrefix(name, fleetConsumerPrefix); inFleet && bus.ClusterOfToken(token) != "" {
			clusters = append(clusters, bus.ClusterOfToken(token))
		}
	}
	return clusters, names.Err()
}
