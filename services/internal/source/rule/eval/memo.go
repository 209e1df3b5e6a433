package eval

import (
	"encoding/json"
	"fmt"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/plan/versioned"
	"github.com/labelsync/labelsync/services/internal/source/rule/check"
	"github.com/labelsync/labelsync/services/internal/source/rule/pick"
)

// The second version is only for a memo with a seat or objects.
const (
	memoVersion       = 1
	latestMemoVersion = 2
)

// memo is what a rule keeps in the Node's record.
type memo struct {
	Version int `json:"v"`
	// Keep is the deletionPolicy, for a rule that is deleted while labelsync is stopped.
	Keep bool `json:"keep,omitempty"`
	// Seat is set while the rule's pick has the Node.
	Seat *pick.Seat `json:"seat,omitempty"`
	check.Memo
}

func readMemo(recorded plan.RecordedSource) (memo, error) {
	var m memo
	if len(recorded.Memo) == 0 {
		return m, nil
	}
	if versioned.DecodeUpTo(recorded.Memo, &m, &m.Version, latestMemoVersion) != nil {
		return memo{}, fmt.Errorf("its part of the Node's record is not of version %d or earlier: upgrade labelsync", latestMemoVersion)
	}
	return m, nil
}

// encode returns nil if there is nothing to keep.
func (m memo) encode() json.RawMessage {
	if !m.Keep && m.Seat == nil && m.Memo == (check.Memo{}) {
		return nil
	}
	if m.Version = memoVersion; m.Seat != nil || m.Objects != "" {
		m.Version = latestMemoVersion
	}
	text, _ := json.Marshal(m) // its parts came from JSON
	return text
}
