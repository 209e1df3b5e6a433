package versioned_test

import (
	"errors"
	"testing"

	"github.com/labelsync/labelsync/services/internal/plan/versioned"
)

func TestDecode(t *testing.T) {
	for text, want := range map[string]struct{ fails, newer, unversioned bool }{
		`{"v":1,"count":7}`:   {},
		`{"v":2,"count":"7"}`: {fails: true, newer: true},
		`{"count":7}`:         {fails: true, unversioned: true},
		`{"count":"7"}`:       {fails: true},
		`{"v":1`:              {fails: true},
	} {
		var value struct {
			Version int `json:"v"`
			Count   int `json:"count"`
		}
		err := versioned.Decode([]byte(text), &value, &value.Version, 1)
		if err != nil != want.fails || errors.Is(err, versioned.ErrNewer) != want.newer || errors.Is(err, versioned.ErrUnversioned) != want.unversioned {
			t.Errorf("%s gave %v, want %+v", text, err, want)
		}
	}
}
