package phrase

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Safe writes as escapes whatever could move a terminal's cursor, break a line
// or reorder text. Senders and Nodes choose much of what the commands print.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, Unprintable) {
		return text
	}
	var safe strings.Builder
	for _, r := range strings.ToValidUTF8(text, string(utf8.RuneError)) {
		if Unprintable(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Unprintable reports whether Safe escapes the character.
func Unprintable(r rune) bool { return !unicode.IsGraphic(r) }

// Shorten cuts text to at most limit characters, and marks the cut.
func Shorten(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return string([]rune(text)[:limit-3]) + "..."
}
