package eval

import (
	"encoding/json"
	"fmt"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/plan/versioned"
	"github.com/labelsync/labelsync/services/internal/source/rule/check"
	"github.com/labelsync/labelsync/services/internal/source/rule/pick"
)

const memoVersion = 1

// memo is what a rule keeps in the Node's record.
type memo struct {
	Version int `json:"v"`
	// Keep is the deletionPolicy, for a rule that is deleted while labelsync is stopped.
	Keep bool `json:"keep,omitempty"`
	// Seat is set while the rule's pick has the Node. A release that ignores it runs no such rule.
	Seat *pick.Seat `json:"seat,omitempty"`
	check.Memo
}

func readMemo(recorded plan.RecordedSource) (memo, error) {
	var m memo
	if len(recorded.Memo) == 0 {
		return m, nil
	}
	if versioned.Decode(recorded.Memo, &m, &m.Version, memoVersion) != nil {
		return memo{}, fmt.Errorf("its part of the Node's record is not of version %d: upgrade labelsync", memoVersion)
	}
	return m, nil
}

// encode returns nil if there is nothing to keep.
func (m memo) encode() json.RawMessage {
	if !m.Keep && m.Seat == nil && m.Memo == (check.Memo{}) {
		return nil
	}
	m.Version = memoVersion
	text, _ := json.Marshal(m) // its parts came from JSON
	return text
}
