package output

import "github.com/labelsync/labelsync/services/internal/inspect/phrase"

// Safe writes as escapes whatever could move a terminal's cursor, break a line or reorder text.
func Safe(text string) string { return phrase.Safe(text) }

// Shorten cuts text to at most limit characters, and marks the cut.
func Shorten(text string, limit int) string { return phrase.Shorten(text, limit) }
