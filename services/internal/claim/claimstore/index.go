package claimstore

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/nats/kv"
)

// The index keeps a sender's first small values, which spares their writes a read.
const (
	maxCachedValue     = 2 << 10
	maxCachedPerSender = 2 << 20
)

// index knows what each sender has in the claims bucket. It may lag: compare-and-swap catches that.
type index struct {
	mu sync.Mutex
	// senders is nil unless an index is kept.
	senders map[string]*senderIndex
	// synced means that the whole bucket has been read.
	synced bool
}

// senderIndex is one sender's part. A nil one knows nothing, and limits nothing.
type senderIndex struct {
	// loading admits one reader of the sender's keys, and guards synced.
	loading *semaphore.Weighted
	synced  bool

	mu          sync.Mutex
	keys        map[keyDigest]indexed
	values      map[keyDigest][]byte
	inventories claim.Inventories
	// expiries are those of the live claims, and of those that have expired since countedAt.
	expiries  map[keyDigest]time.Time
	countedAt time.Time

	bytes, endedBytes, keyBytes, cachedBytes int
	// reserved and reservedEnded are what the writes under way will add.
	reserved, reservedEnded int
}

// keyDigest takes the same room whatever the length of a claim's name.
type keyDigest [16]byte

func digestOf(key string) keyDigest {
	sum := sha256.Sum256([]byte(key))
	return keyDigest(sum[:])
}

type indexed struct {
	revision uint64
	bytes    int32
	// ended marks a key that holds no claim: a release, or an inventory.
	ended bool
}

// reset starts an empty index.
func (x *index) reset() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.senders, x.synced = map[string]*senderIndex{}, false
}

func (x *index) markSynced() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.synced = true
}

func (x *index) of(sender string) (part *senderIndex, synced bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.senders == nil {
		return nil, true
	}
	if x.senders[sender] == nil {
		x.senders[sender] = &senderIndex{
			loading: semaphore.NewWeighted(1), keys: map[keyDigest]indexed{}, values: map[keyDigest][]byte{}, expiries: map[keyDigest]time.Time{},
		}
	}
	return x.senders[sender], x.synced
}

func (x *index) put(e kv.Entry) {
	if parts := splitKey(e.Key); len(parts) > 1 {
		part, _ := x.of(parts[1])
		part.put(e, nil)
	}
}

// indexOf returns the sender's complete part. While the bucket is still being
// read it reads that sender's keys alone, so that nobody waits for another's claims.
func (s *Store) indexOf(ctx context.Context, sender string) (*senderIndex, error) {
	part, synced := s.index.of(sender)
	if synced {
		return part, nil
	}
	if err := part.loading.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("waiting for the sender's stored claims: %w", err)
	}
	defer part.loading.Release(1)
	if part.synced {
		return part, nil
	}
	if err := s.claims.Scan(ctx, senderFilter(sender), func(e kv.Entry) { part.put(e, nil) }); err != nil {
		return nil, err
	}
	part.synced = true
	return part, nil
}

// put takes the entry's version, if the caller has it.
func (x *senderIndex) put(e kv.Entry, version *claim.Version) {
	if x == nil {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	digest := digestOf(e.Key)
	if x.keys[digest].revision >= e.Revision {
		return
	}
	x.remove(digest, e.Key)
	if len(e.Value) == 0 {
		return
	}
	now := indexed{revision: e.Revision, bytes: int32(chargeFor(e.Key, len(e.Value))), ended: true}
	if id, isInventory := parseInventoryKey(e.Key); isInventory {
		if inventory, _ := decode[claim.Inventory](e); inventory != nil {
			x.inventories.Put(id, *inventory)
		}
	} else {
		if version == nil {
			version, _ = decode[claim.Version](e) // a write to an unreadable claim reports it
		}
		if version != nil && version.Claim != nil {
			x.expiries[digest], now.ended = version.Expires, false
		}
		if len(e.Value) <= maxCachedValue && x.cachedBytes+len(e.Value) <= maxCachedPerSender {
			x.values[digest] = e.Value
			x.cachedBytes += len(e.Value)
		}
	}
	x.keys[digest] = now
	x.charge(now, e.Key, 1)
}

func (x *senderIndex) remove(digest keyDigest, key string) {
	was, had := x.keys[digest]
	if !had {
		return
	}
	x.charge(was, key, -1)
	x.cachedBytes -= len(x.values[digest])
	delete(x.keys, digest)
	delete(x.values, digest)
	delete(x.expiries, digest)
	if id, isInventory := parseInventoryKey(key); isInventory {
		x.inventories.Delete(id)
	}
}

func (x *senderIndex) charge(i indexed, key string, sign int) {
	x.bytes += sign * int(i.bytes)
	x.endedBytes += sign * int(i.bytes) * oneIf(i.ended)
	x.keyBytes += sign * len(key)
}

// cached returns the key's entry if the index has its value, or takes it to be missing.
func (x *senderIndex) cached(key string) (e kv.Entry, known bool) {
	if x == nil {
		return kv.Entry{}, false
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	digest := digestOf(key)
	stored, exists := x.keys[digest]
	return kv.Entry{Key: key, Value: x.values[digest], Revision: stored.revision}, !exists || x.values[digest] != nil
}

func (x *senderIndex) superseded(proposal claim.Proposal) bool {
	if x == nil {
		return false
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	_, _, found := x.inventories.Superseding(proposal.ID, proposal.Scope.OwnNode, proposal.Order)
	return found
}

// bytesOf is what the key counts against the quota, or zero if it is missing.
func (x *senderIndex) bytesOf(key string) int {
	if x == nil {
		return 0
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	return int(x.keys[digestOf(key)].bytes)
}

// Usage is what one sender has in the store.
type Usage struct {
	// Claims counts those that are live or have expired lately, and Keys the ended ones and inventories too.
	Claims, Keys int
	// Bytes counts against the quota. KeyBytes is the part of it that is names.
	Bytes, KeyBytes int
}

func (x *senderIndex) usage() Usage {
	if x == nil {
		return Usage{}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	return Usage{Claims: len(x.expiries), Keys: len(x.keys), Bytes: x.bytes, KeyBytes: x.keyBytes}
}

// Usage is zero unless Run runs.
func (s *Store) Usage(ctx context.Context, sender string) (Usage, error) {
	part, err := s.indexOf(ctx, sender)
	return part.usage(), err
}

// BytesOf is the size of one stored claim, as far as Run has read it.
func (s *Store) BytesOf(id claim.ID) int {
	part, _ := s.index.of(id.Sender)
	return part.bytesOf(claimKey(id))
}
