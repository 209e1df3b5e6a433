package claimstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/nats/kv"
)

// ErrNotFound means that the sender has no live claim of that name.
var ErrNotFound = errors.New("no such claim")

// Query says which claims to read back, and how long to wait for them.
type Query struct {
	// Sender and Cluster are empty, in a List, for all.
	Sender, Cluster string
	// OwnNode hides the claims of other Nodes.
	OwnNode string
	// Ended includes the claims that have ended lately. Their state is that of the removal.
	Ended bool
	// Wait is how long to wait while a claim is pending. When it has passed, the pending claim is returned.
	Wait time.Duration
}

// Get returns a live claim, or ErrNotFound.
func (s *Store) Get(ctx context.Context, query Query, name string) (api.ClaimStatus, error) {
	id := claim.ID{Cluster: query.Cluster, Sender: query.Sender, Name: name}
	if len(name) > claim.MaxNameBytes || len(query.Cluster) > claim.MaxNameBytes {
		return api.ClaimStatus{}, ErrNotFound
	}
	statuses, err := awaitPlanned(ctx, query.Wait, func() ([]api.ClaimStatus, error) {
		stored, err := s.claims.Get(ctx, claimKey(id))
		if err != nil {
			return nil, err
		}
		progress, err := s.progress.Get(ctx, stored.Key)
		return query.appendStatus(nil, id, stored, progress), err
	})
	if err != nil || len(statuses) == 0 {
		return api.ClaimStatus{}, cmp.Or(err, ErrNotFound)
	}
	return statuses[0], nil
}

// List returns the live claims in order of sender, cluster and name. The result is not nil.
func (s *Store) List(ctx context.Context, query Query) ([]api.ClaimStatus, error) {
	return awaitPlanned(ctx, query.Wait, func() ([]api.ClaimStatus, error) {
		claims, err := s.claims.List(ctx, senderFilter(query.Sender))
		if err != nil {
			return nil, err
		}
		progress, err := s.progress.List(ctx, senderFilter(query.Sender))
		if err != nil {
			return nil, err
		}
		statuses := []api.ClaimStatus{}
		for key, stored := range claims {
			if id, isClaim := parseClaimKey(key); isClaim && (query.Cluster == "" || query.Cluster == id.Cluster) {
				statuses = query.appendStatus(statuses, id, stored, progress[key])
			}
		}
		slices.SortFunc(statuses, func(a, b api.ClaimStatus) int {
			return cmp.Or(cmp.Compare(a.Sender, b.Sender), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Name, b.Name))
		})
		return statuses, nil
	})
}

func (q Query) appendStatus(statuses []api.ClaimStatus, id claim.ID, stored, storedProgress kv.Entry) []api.ClaimStatus {
	now := time.Now()
	version, err := decode[claim.Version](stored)
	if err != nil && q.OwnNode == "" {
		return append(statuses, api.ClaimStatus{
			Claim: api.Claim{Name: id.Name, Cluster: id.Cluster}, Sender: id.Sender, State: api.ClaimHeld, Reason: err.Error(),
		})
	}
	if version == nil || !version.Live(now) && !q.Ended || !version.WritableBy(claim.Scope{OwnNode: q.OwnNode}, now) {
		return statuses
	}
	// Any Node may take over the name of an ended claim, but not read what it was.
	if q.OwnNode != "" && !version.Live(now) && version.Scope.OwnNode != q.OwnNode {
		return statuses
	}
	progress, err := decode[claim.Progress](storedProgress)
	status := claim.Status(id, version, progress)
	if err != nil {
		status.Reason = "its state is unknown: " + err.Error()
	}
	return append(statuses, status)
}

// awaitPlanned reads until no claim is pending. The pauses grow, also with the cost of a read,
// and the last ends with the wait, which no wait.Backoff does.
func awaitPlanned(ctx context.Context, wait time.Duration, read func() ([]api.ClaimStatus, error)) ([]api.ClaimStatus, error) {
	const shortest, longest = 5 * time.Millisecond, 250 * time.Millisecond
	start := time.Now()
	for {
		began := time.Now()
		statuses, err := read()
		left := wait - time.Since(start)
		if err != nil || left <= 0 || !slices.ContainsFunc(statuses, func(s api.ClaimStatus) bool { return s.State == api.ClaimPending }) {
			return statuses, err
		}
		pause := max(min(shortest+time.Since(start)/8, longest), 2*time.Since(began))
		select {
		case <-ctx.Done():
			return statuses, nil
		case <-time.After(min(pause, left)):
		}
	}
}
