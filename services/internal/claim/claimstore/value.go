package claimstore

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/labelsync/labelsync/services/internal/nats/kv"
	"github.com/labelsync/labelsync/services/internal/plan/versioned"
)

// format is the version of the values that this build writes.
const format = 1

// ErrUnreadable means that a stored value is damaged or of a later format. It is unknown, not absent.
var ErrUnreadable = errors.New("the stored value cannot be read")

type envelope[T any] struct {
	Format int `json:"v"`
	Value  *T  `json:"value"`
}

func encode[T any](value *T) ([]byte, error) { return json.Marshal(envelope[T]{format, value}) }

// decode returns nil for a key that is missing or deleted.
func decode[T any](stored kv.Entry) (*T, error) {
	var wrapped envelope[T]
	if len(stored.Value) == 0 {
		return wrapped.Value, nil
	}
	switch err := versioned.Decode(stored.Value, &wrapped, &wrapped.Format, format); {
	case errors.Is(err, versioned.ErrNewer):
		return nil, fmt.Errorf("%w: a newer labelsync wrote it in format %d, and this one reads %d", ErrUnreadable, wrapped.Format, format)
	case errors.Is(err, versioned.ErrUnversioned), err == nil && wrapped.Value == nil:
		return nil, fmt.Errorf("%w: labelsync did not write it", ErrUnreadable)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return wrapped.Value, nil
}
