package claimstore

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/nats/kv"
	"github.com/labelsync/labelsync/services/internal/plan/versioned"
)

// The first token of a key in the claims bucket. The progress bucket uses claim keys too.
const (
	claimToken     = "claim"
	inventoryToken = "replace"
)

func claimKey(id claim.ID) string { return joinKey(claimToken, id.Sender, id.Cluster, id.Name) }

func inventoryKey(id claim.InventoryID) string {
	return joinKey(inventoryToken, id.Sender, id.Cluster, id.OwnNode, id.Prefix)
}

func parseClaimKey(key string) (claim.ID, bool) {
	parts := splitKey(key)
	if len(parts) != 4 || parts[0] != claimToken {
		return claim.ID{}, false
	}
	return claim.ID{Sender: parts[1], Cluster: parts[2], Name: parts[3]}, true
}

func parseInventoryKey(key string) (claim.InventoryID, bool) {
	parts := splitKey(key)
	if len(parts) != 5 || parts[0] != inventoryToken {
		return claim.InventoryID{}, false
	}
	return claim.InventoryID{Sender: parts[1], Cluster: parts[2], OwnNode: parts[3], Prefix: parts[4]}, true
}

// senderFilter matches all of one sender's keys, or everybody's if sender is empty.
func senderFilter(sender string) string {
	if sender == "" {
		return ">"
	}
	return "*." + joinKey(sender) + ".>"
}

func eventKey(event claim.Event) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q%q%q%q", event.Sender, event.Scope.OwnNode, event.Cause.Source, event.Cause.ID))
	return base64.RawURLEncoding.EncodeToString(digest[:18])
}

// joinKey makes one token of each part, whatever it holds: other bytes than
// letters, digits, '-', '_' and '/' become =XX, and an empty part becomes =.
func joinKey(parts ...string) string {
	var key strings.Builder
	for i, part := range parts {
		if i > 0 {
			key.WriteByte('.')
		}
		if part == "" {
			key.WriteByte('=')
		}
		for _, b := range []byte(part) {
			if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '-' || b == '_' || b == '/' {
				key.WriteByte(b)
			} else {
				fmt.Fprintf(&key, "=%02X", b)
			}
		}
	}
	return key.String()
}

// splitKey returns nil for a key that joinKey did not make.
func splitKey(key string) []string {
	parts := strings.Split(key, ".")
	for i, token := range parts {
		if token == "=" {
			token = ""
		}
		var err error
		if parts[i], err = url.PathUnescape(strings.ReplaceAll(token, "=", "%")); err != nil {
			return nil
		}
	}
	return parts
}

// The versions of the values. A reader of the first would take a claim by address for one that
// selects every Node, and a reader of the second would report a Node as drained that is not.
const (
	format        = 1
	addressFormat = 2
	drainFormat   = 3
)

// addressed is a value that has the second format while it has an address.
type addressed interface{ HasAddress() bool }

func formatOf[T any](value *T) int {
	if version, is := any(value).(*claim.Version); is && version.Claim != nil && version.Claim.Drain != nil {
		return drainFormat
	}
	if value, is := any(value).(addressed); is && value.HasAddress() {
		return addressFormat
	}
	return format
}

// latestFormat is the last version in which a T is written.
func latestFormat[T any]() int {
	if _, is := any((*T)(nil)).(*claim.Version); is {
		return drainFormat
	}
	if _, is := any((*T)(nil)).(addressed); is {
		return addressFormat
	}
	return format
}

// ErrUnreadable means that a stored value is damaged or of a later format. It is unknown, not absent.
var ErrUnreadable = errors.New("the stored value cannot be read")

type envelope[T any] struct {
	Format int `json:"v"`
	Value  *T  `json:"value"`
}

func encode[T any](value *T) ([]byte, error) {
	return json.Marshal(envelope[T]{formatOf(value), value})
}

// decode returns nil for a key that is missing or deleted.
func decode[T any](stored kv.Entry) (*T, error) {
	var wrapped envelope[T]
	if len(stored.Value) == 0 {
		return wrapped.Value, nil
	}
	latest := latestFormat[T]()
	switch err := versioned.DecodeUpTo(stored.Value, &wrapped, &wrapped.Format, latest); {
	case errors.Is(err, versioned.ErrNewer):
		return nil, fmt.Errorf("%w: a newer labelsync wrote it in format %d, and this one reads %d", ErrUnreadable, wrapped.Format, latest)
	case errors.Is(err, versioned.ErrUnversioned), err == nil && wrapped.Value == nil:
		return nil, fmt.Errorf("%w: labelsync did not write it", ErrUnreadable)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return wrapped.Value, nil
}
