// Package grantstore keeps each cluster's budget grants in JetStream.
package grantstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/nats/kv"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan/versioned"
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
	switch err := versioned.Decode(data, &stored, &stored.Version, FormatVersion); {
	case errors.Is(err, versioned.ErrNewer), errors.Is(err, versioned.ErrUnversioned):
		return nil, fmt.Errorf("the grants have version %d, not %d", stored.Version, FormatVersion)
	case err != nil:
		return nil, err
	}
	return stored.Grants, nil
}

// A plain stream, unlike a KV bucket, is read from its leader and so is never stale.
func (s *Store) bucket() *kv.Bucket {
	return kv.OnStream(s.Conn, jetstream.StreamConfig{
		Name:        s.Conn.Instance + "-grants",
		Description: "labelsync: room in budgets given to writes that have not landed yet",
		Subjects:    []string{s.Conn.Instance + ".grants.*"},
		Storage:     jetstream.FileStorage, MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew,
	})
}

// Load implements budget.Store.
func (s *Store) Load(ctx context.Context) (grants []budget.Grant, lost bool, err error) {
	stored, err := s.bucket().Get(ctx, bus.ClusterToken(s.Cluster))
	if err != nil {
		return nil, false, s.report(err)
	}
	if stored.Revision == 0 {
		return nil, s.Expected, s.report(nil)
	}
	grants, err = Decode(stored.Value)
	return grants, err != nil, s.report(nil)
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
	return s.report(s.bucket().PutNow(ctx, bus.ClusterToken(s.Cluster), data))
}

// Epoch implements budget.Store.
func (s *Store) Epoch() uint64 { return s.Conn.Epoch() }

// Delete forgets the grants of a cluster that is gone.
func (s *Store) Delete(ctx context.Context) error {
	return s.bucket().Purge(ctx, bus.ClusterToken(s.Cluster))
}

func (s *Store) report(err error) error {
	if err != nil && (s.Conn.Connected() != nil || errors.Is(err, context.Canceled)) {
		return budget.ErrUnreachable
	}
	s.Health.Set(err)
	return err
}
