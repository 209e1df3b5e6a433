// Package health is the one model of what is wrong with an installation.
package health

import (
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// Problem is something that was asked for and is not happening.
type Problem struct {
	// Reason is also a metric label, so the set stays small.
	Reason plan.Reason `json:"reason"`
	// Source is whose wishes are not met. With no Name it stands for its whole kind, and zero for the installation.
	Source plan.SourceID `json:"source,omitzero"`
	// Message must not hold the current time: the summary is written whenever it changes.
	Message string `json:"message"`
	// Next is what an operator should do about it.
	Next string `json:"next"`
	// Since may be left zero, for when the watcher first saw the problem.
	Since time.Time `json:"since,omitzero"`
}
