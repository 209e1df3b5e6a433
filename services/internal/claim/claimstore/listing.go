package claimstore

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/nats/kv"
)

const (
	// A Listing keeps maxListedBytes of claims, and reads the others again, a page at a time.
	maxListedBytes = 8 << 20
	pageBytes      = 1 << 20
	// bytesPerListed is what a Listing needs for a claim beside its name and value.
	bytesPerListed = 256
)

// Listing is one sender's live claims, in order of cluster and name. Unlike
// List, it does not hold more of them than ListingBytes says.
type Listing struct {
	// Pending means that one of the claims was pending when it was read.
	Pending bool

	store  *Store
	query  Query
	claims []*listed
}

type listed struct {
	id claim.ID
	// value is nil if it has to be read again.
	value      []byte
	size       int
	generation time.Time
	progress   []byte
	// planned means that the claim is not pending.
	planned bool
}

// ListingBytes is the most memory that a Listing of these claims takes.
func (u Usage) ListingBytes() int {
	return min(u.Bytes, maxListedBytes) + 4*min(u.Bytes, pageBytes) + u.KeyBytes + 2*bytesPerListed*u.Claims
}

// Listing reads the claims of query.Sender. It does not wait.
func (s *Store) Listing(ctx context.Context, query Query) (*Listing, error) {
	l, byID, room := &Listing{store: s, query: query}, map[claim.ID]*listed{}, maxListedBytes
	err := s.claims.Scan(ctx, senderFilter(query.Sender), func(e kv.Entry) {
		id, isClaim := parseClaimKey(e.Key)
		if delete(byID, id); !isClaim || query.Cluster != "" && query.Cluster != id.Cluster {
			return
		}
		version, err := decode[claim.Version](e)
		if now := time.Now(); err == nil && (!version.Live(now) || !version.WritableBy(claim.Scope{OwnNode: query.OwnNode}, now)) {
			return
		}
		found := &listed{id: id, size: len(e.Value), planned: err != nil}
		if byID[id] = found; err == nil {
			found.generation = version.Generation()
		}
		if len(e.Value) <= room {
			found.value, room = e.Value, room-len(e.Value)
		}
	})
	if err != nil {
		return nil, err
	}
	err = s.progress.Scan(ctx, senderFilter(query.Sender), func(e kv.Entry) {
		id, _ := parseClaimKey(e.Key)
		found := byID[id]
		if found == nil || found.generation.IsZero() {
			return
		}
		progress, _ := decode[claim.Progress](e)
		found.planned = progress != nil && progress.ObservedGeneration.Equal(found.generation) && progress.State != api.ClaimPending
		// A long reason is read again, with its claim.
		if found.progress = e.Value; len(e.Value) > bytesPerListed {
			found.value, found.progress = nil, nil
		}
	})
	for _, found := range byID {
		l.claims, l.Pending = append(l.claims, found), l.Pending || !found.planned
	}
	slices.SortFunc(l.claims, func(a, b *listed) int {
		return cmp.Or(cmp.Compare(a.id.Cluster, b.id.Cluster), cmp.Compare(a.id.Name, b.id.Name))
	})
	return l, err
}

// Pages passes the claims to visit in order, each as the JSON of an api.ClaimStatus.
// One that has ended meanwhile may be left out.
func (l *Listing) Pages(ctx context.Context, visit func([][]byte) error) error {
	for page := range chunks(l.claims, func(c *listed) int { return c.size }, pageBytes) {
		missing := slices.DeleteFunc(slices.Clone(page), func(c *listed) bool { return c.value != nil })
		if err := forEach(ctx, missing, l.reread); err != nil {
			return err
		}
		encoded := make([][]byte, 0, len(page))
		for _, c := range page {
			for _, status := range l.query.appendStatus(nil, c.id, kv.Entry{Value: c.value}, kv.Entry{Value: c.progress}) {
				data, err := json.Marshal(status)
				if err != nil {
					return err
				}
				encoded = append(encoded, data)
			}
			c.value, c.progress = nil, nil
		}
		if err := visit(encoded); err != nil {
			return err
		}
	}
	return nil
}

func (l *Listing) reread(ctx context.Context, c *listed) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stored, err := l.store.claims.Get(ctx, claimKey(c.id))
	if c.value = stored.Value; err != nil || c.progress != nil {
		return err
	}
	progress, err := l.store.progress.Get(ctx, stored.Key)
	c.progress = progress.Value
	return err
}
