// Package refusal is how each step of the gateway says no.
package refusal

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	"github.com/labelsync/labelsync/pkg/api"
)

// maxText bounds what a sender can make the gateway repeat.
const maxText = 1000

// Error is a refusal with its HTTP status.
type Error struct {
	Status int
	// Field is the place of the fault, if it has one.
	Field  string
	Reason string
	// Lasting marks a 503 that only an upgrade or an operator can end.
	Lasting bool
	// OverQuota marks a sender that has used up its part of a store, which an operator should hear of.
	OverQuota bool
}

// New formats the reason.
func New(status int, field, format string, args ...any) error {
	return &Error{Status: status, Field: field, Reason: fmt.Sprintf(format, args...)}
}

// Malformed is a 400.
func Malformed(field, format string, args ...any) error {
	return New(http.StatusBadRequest, field, format, args...)
}

// TooLarge is a 413.
func TooLarge(field, format string, args ...any) error {
	return New(http.StatusRequestEntityTooLarge, field, format, args...)
}

// OverQuota is a 403 for a sender that has used up its part of a store.
func OverQuota(why error) error {
	return &Error{Status: http.StatusForbidden, Reason: why.Error(), OverQuota: true}
}

// Unavailable is a 503: the same request may work later.
func Unavailable(format string, args ...any) error {
	return New(http.StatusServiceUnavailable, "", format, args...)
}

func (e *Error) Error() string {
	if e.Field == "" {
		return Printable(e.Reason)
	}
	return Printable(e.Field) + ": " + Printable(e.Reason)
}

// Of takes an error that is no refusal for a failure of the gateway's own, which is worth a retry.
func Of(err error) *Error {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused
	}
	return &Error{Status: http.StatusServiceUnavailable, Reason: err.Error()}
}

// Under moves a refusal's field below parent.
func Under(parent string, err error) error {
	refused := *Of(err)
	refused.Field = strings.Trim(parent+"."+refused.Field, ".")
	return &refused
}

// Temporary reports whether the same request may work later.
func (e *Error) Temporary() bool { return e.Status == http.StatusServiceUnavailable }

// Problem is the public form.
func (e *Error) Problem() api.Problem {
	return api.Problem{Status: e.Status, Title: http.StatusText(e.Status), Detail: e.Error(), Field: Printable(e.Field)}
}

// Printable shortens text that may come from a sender, and spells out its control characters.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case out.Len() >= maxText:
			return out.String() + "…"
		case unicode.IsPrint(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
