package claim

import (
	"strings"
	"unicode"
)

// MaxNoteBytes limits a claim's note.
const MaxNoteBytes = 500

// FitNote makes any text a valid note: one line, cut to length.
func FitNote(text string) string {
	const ellipsis = "…"
	text = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, " "), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	if len(text) > MaxNoteBytes {
		return strings.ToValidUTF8(text[:MaxNoteBytes-len(ellipsis)], "") + ellipsis
	}
	return text
}
