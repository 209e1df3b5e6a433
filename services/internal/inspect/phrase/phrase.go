// Package phrase words counts, lists and times alike in every answer and message.
package phrase

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// NamesShown is how many names a line of text has. JSON has them all.
const NamesShown = 5

// Count is a number with its noun, such as "1 Node" or "3 Nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Some lists the first of total names, and counts the rest.
func Some(names []string, total, limit int) string {
	names = names[:min(limit, len(names))]
	text := strings.Join(names, ", ")
	if total > len(names) {
		text += fmt.Sprintf(" and %d more", total-len(names))
	}
	return text
}

// Names lists the first few names, and counts the rest.
func Names(names []string) string { return Some(names, len(names), NamesShown) }

// FirstLine is an error without the advice that follows it.
func FirstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// Moment is a time in UTC with its distance from now, or "-" for the zero time.
func Moment(at, now time.Time) string {
	stamp := at.UTC().Format(time.RFC3339)
	switch {
	case at.IsZero():
		return "-"
	case at.After(now):
		return stamp + " (in " + duration.HumanDuration(at.Sub(now).Round(time.Second)) + ")"
	default:
		return stamp + " (" + duration.HumanDuration(now.Sub(at)) + " ago)"
	}
}
