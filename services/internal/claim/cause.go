package claim

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"github.com/labelsync/labelsync/services/internal/plan"
)

const (
	maxCauseBytes = 256
	// maxShortCauseBytes is above what an ordinary source and id take as JSON.
	maxShortCauseBytes = 384
)

// ShortCause replaces an unusually long source and id by their digests.
func ShortCause(cause plan.Cause) plan.Cause {
	if encoded, err := json.Marshal(cause); err == nil && len(encoded) > maxShortCauseBytes {
		cause.Source, cause.ID = fmt.Sprintf("…%.8x", sha256.Sum256([]byte(cause.Source))), fmt.Sprintf("…%.8x", sha256.Sum256([]byte(cause.ID)))
	}
	return cause
}

// boundedCause is fit to be copied into every claim and record, and to be printed.
func (e Event) boundedCause() plan.Cause {
	return plan.Cause{Source: bounded(e.Cause.Source), ID: bounded(e.Cause.ID), TraceParent: bounded(e.Cause.TraceParent)}
}

// bounded marks a text that it had to change with a digest, so that different ones stay different.
func bounded(text string) string {
	if validateText(text, maxCauseBytes) == nil {
		return text
	}
	printable := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, strings.ToValidUTF8(text[:min(len(text), maxCauseBytes)], ""))
	return fmt.Sprintf("%s…%.8x", printable, sha256.Sum256([]byte(text)))
}
