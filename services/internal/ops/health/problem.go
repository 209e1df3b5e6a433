// Package health is the one model of what is wrong with an installation. status,
// doctor, the metrics and the alerts all show its Problems.
package health

import (
	"strings"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// EventRule is the kind of a Problem's source that is an EventRule.
const EventRule plan.SourceKind = "eventrule"

// NodeBudget is the kind of a Problem's source that is a NodeBudget.
const NodeBudget plan.SourceKind = "nodebudget"

// MaxMessageBytes keeps one long message from taking the room of many.
const MaxMessageBytes = 1024

// Problem is something that was asked for and is not happening.
type Problem struct {
	// Reason is also a metric label, so the set stays small.
	Reason plan.Reason `json:"reason"`
	// Source is the one that is affected. With no Name it stands for its whole kind, and zero for the installation.
	Source plan.SourceID `json:"source,omitzero"`
	// Key is set if the problem is about one entry.
	Key plan.Key `json:"entry,omitzero"`
	// Message must not hold the current time: the summary is written whenever it changes.
	Message string `json:"message"`
	// Next is what an operator should do about it. It may be left empty, for the usual step of its Reason.
	Next string `json:"next,omitempty"`
	// Since may be left zero, for when the watcher first saw the problem.
	Since time.Time `json:"since,omitzero"`
	// Count is how many Nodes have the problem, if it is on any. Nodes may be cut short.
	Count int      `json:"count,omitempty"`
	Nodes []string `json:"nodes,omitempty"`
}

// OfNote is the problem that a Node's note stands for.
func OfNote(note plan.Note, since time.Time) Problem {
	return Problem{Reason: note.Reason, Source: note.Source, Key: note.Key, Message: note.Message, Since: since}
}

// String is the problem as one line.
func (p Problem) String() string {
	return string(p.Reason) + ": " + plan.Note{Source: p.Source, Key: p.Key, Message: p.Message}.String()
}

// Truncate cuts a message to MaxMessageBytes.
func Truncate(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), MaxMessageBytes)], "")
}
