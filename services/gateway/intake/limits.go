package intake

import (
	"bytes"
	"encoding/json"
	"errors"
	"unicode/utf8"

	"github.com/labelsync/labelsync/services/gateway/refusal"
)

const (
	maxDepth = 64
	// maxValues bounds memory: a decoded value takes far more than the two bytes that can spell it.
	maxValues = 1_000_000
	// An object takes several times what another value does.
	maxObjects = 200_000
)

// jsonLimits holds all the JSON of one message to the limits, before anything is built from it.
type jsonLimits struct{ values, objects int }

// check returns text without a byte order mark and the space around it.
func (l *jsonLimits) check(field string, text []byte) ([]byte, error) {
	text = trimJSON(text)
	if err := l.measure(field, text); err != nil {
		return nil, err
	}
	if !utf8.Valid(text) {
		return nil, refusal.Malformed(field, "the JSON is not in UTF-8")
	}
	if json.Valid(text) {
		return text, nil
	}
	err := json.Unmarshal(text, &struct{}{})
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, refusal.Malformed(field, "not valid JSON at byte %d: %v", syntax.Offset, syntax)
	}
	return nil, refusal.Malformed(field, "not valid JSON: %v", err)
}

func (l *jsonLimits) measure(field string, text []byte) error {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			if l.values++; c == '{' {
				l.objects++
			}
			if depth++; depth > maxDepth {
				return refusal.Malformed(field, "the JSON is nested deeper than the limit of %d levels", maxDepth)
			}
		case c == '}' || c == ']':
			depth--
		case c == ',':
			l.values++
		}
	}
	if l.values > maxValues {
		return refusal.TooLarge(field, "the JSON has more than the limit of %d values", maxValues)
	}
	if l.objects > maxObjects {
		return refusal.TooLarge(field, "the JSON has more than the limit of %d objects", maxObjects)
	}
	return nil
}

func trimJSON(text []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
}

func looksLikeObject(text []byte) bool {
	text = trimJSON(text)
	return len(text) > 0 && text[0] == '{' && text[len(text)-1] == '}'
}
