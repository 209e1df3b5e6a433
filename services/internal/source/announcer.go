package source

import (
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// Announcer is a Provider whose answers can change well before it has asked for every Node that they concern to be planned.
type Announcer interface {
	// Announced reports whether it has asked for all that the source had begun to change by that time.
	Announced(owner plan.SourceID, by time.Time) bool
}
