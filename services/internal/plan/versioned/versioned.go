// Package versioned reads the stored JSON values that begin {"v":N}.
package versioned

import (
	"encoding/json"
	"errors"
)

var (
	// ErrNewer means that a later release wrote the value.
	ErrNewer = errors.New("it has a later version")
	// ErrUnversioned means that the value has no version that was ever written.
	ErrUnversioned = errors.New("it has no version")
)

// Decode fills value, whose "v" field is version, and fails unless that is want.
// ErrNewer comes before any error of JSON's, as a later version may have changed a field's type.
func Decode[T any](data []byte, value *T, version *int, want int) error {
	return decode(data, value, version, want, want)
}

// DecodeUpTo is Decode for a type that holds every version from the first to latest.
func DecodeUpTo[T any](data []byte, value *T, version *int, latest int) error {
	return decode(data, value, version, 1, latest)
}

func decode[T any](data []byte, value *T, version *int, oldest, latest int) error {
	err := json.Unmarshal(data, value)
	switch {
	case *version > latest:
		return ErrNewer
	case err == nil && *version < oldest:
		return ErrUnversioned
	}
	return err
}
