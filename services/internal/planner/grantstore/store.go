// Package grantstore keeps each cluster's budget grants in JetStream.
package grantstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/planner/budget"
)

// FormatVersion is the version of the stored value.
const FormatVersion = 1

// Store implements budget.Store for one cluster.
type Store struct {
	Conn    *bus.Conn
	Cluster string
	// Expected means that the previous leader had grants outstanding.
	Expected bool
	// Leading keeps a deposed watcher from overwriting its successor's grants.
	Leading func() bool
	Health  *health.Check
}

type value struct {
	Version int            `json:"v"`
	Grants  []budget.Grant `json:"grants,omitempty"`
}

// Decode reads a stored value.
func Decode(data []byte) ([]budget.Grant, error) {
	var stored value
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, err
	}
	if stored.Version != FormatVersion {
		return nil, fmt.Errorf("the grants have version %d, not %d", stored.Version, FormatVersion)
	}
	return stored.Grants, nil
}

func (s *Store) subject() string { return s.Conn.Instance + ".grants." + bus.ClusterToken(s.Cluster) }

// A plain stream, unlike a KV bucket, is read from its leader and so is never stale.
func (s *Store) stream(ctx context.Context) (jetstream.Stream, error) {
	return s.Conn.EnsureStream(ctx, jetstream.StreamConfig{
		Name:        s.Conn.Instance + "-grants",
		Description: "labelsync: room in budgets given to writes that have not landed yet",
		Subjects:    []string{s.Conn.Instance + ".grants.*"},
		Storage:     jetstream.FileStorage, MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew,
	})
}

// Load implements budget.Store.
func (s *Store) Load(ctx context.Context) (grants []budget.Grant, lost bool, err error) {
	stream, err := s.stream(ctx)
	if err != nil {
		return nil, false, s.outcome(err)
	}
	message, err := stream.GetLastMsgForSubject(ctx, s.subject())
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, s.Expected, s.outcome(nil)
	}
	if err != nil {
		return nil, false, s.outcome(err)
	}
	grants, err = Decode(message.Data)
	return grants, err != nil, s.outcome(nil)
}

// Save implements budget.Store.
func (s *Store) Save(ctx context.Context, grants []budget.Grant) error {
	if s.Conn.Connected() != nil || !s.Leading() {
		return budget.ErrUnreachable
	}
	data, err := json.Marshal(value{FormatVersion, grants})
	if err != nil {
		return err
	}
	_, err = s.Conn.JetStream.Publish(ctx, s.subject(), data, jetstream.WithRetryAttempts(0))
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		if _, err = s.stream(ctx); err == nil {
			_, err = s.Conn.JetStream.Publish(ctx, s.subject(), data)
		}
	}
	return s.outcome(err)
}

// Epoch implements budget.Store.
func (s *Store) Epoch() uint64 { return s.Conn.Epoch() }

// Delete forgets the grants of a cluster that is gone.
func (s *Store) Delete(ctx context.Context) error {
	stream, err := s.stream(ctx)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(s.subject()))
}

func (s *Store) outcome(err error) error {
	if err != nil && (s.Conn.Connected() != nil || errors.Is(err, context.Canceled)) {
		return budget.ErrUnreachable
	}
	s.Health.Set(err)
	return err
}
