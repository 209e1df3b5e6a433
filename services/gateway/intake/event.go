package intake

import (
	"encoding/json"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding/spec"
	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"

	"github.com/labelsync/labelsync/services/gateway/refusal"
)

const (
	maxAttributes     = 100
	maxAttributeBytes = 16 << 10
	// An event's id and source are kept with each of its claims.
	maxIdentityBytes = 1024
)

// Event is a valid CloudEvent. Its extensions are text, as binary mode knows no other type.
type Event struct {
	event.Event
	// Place is the event's index in a batch, such as "[2]", for messages.
	Place string
	// JSON means that the data is valid JSON within the limits.
	JSON bool
	// GeneratedID means that the gateway made up the id, so the event cannot be a repeat.
	GeneratedID bool
	// Expiry is the expirytime extension, or zero.
	Expiry time.Time
}

// Attributes returns the context attributes that are set, extensions included.
func (e Event) Attributes() map[string]string {
	all := make(map[string]string, 8+len(e.Extensions()))
	for name, value := range e.Extensions() {
		all[name], _ = value.(string)
	}
	for _, attribute := range spec.V1.Attributes() {
		if text, err := types.Format(attribute.Get(e.Context)); err == nil && text != "" {
			all[attribute.Name()] = text
		}
	}
	if e.Time().IsZero() {
		delete(all, "time")
	}
	return all
}

var traceParent = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// TraceParent is the W3C trace context, or empty if there is no valid one.
func (e Event) TraceParent() string {
	if text, _ := e.Extensions()["traceparent"].(string); traceParent.MatchString(text) {
		return text
	}
	return ""
}

// attributes are an event's context attributes by lower-case name, whichever mode carried them.
type attributes map[string]string

var knownVersion = regexp.MustCompile(`^(1|1\.0(\.\d+)?|0\.3)$`)

func (a attributes) check() error {
	if len(a) > maxAttributes {
		return refusal.Malformed("", "the event has more than the limit of %d attributes", maxAttributes)
	}
	for _, name := range []string{"specversion", "id", "source", "type"} {
		switch {
		case strings.TrimSpace(a[name]) == "":
			return refusal.Malformed(name, "is required in a CloudEvent; plain JSON goes to /v1/webhooks/TYPE")
		case len(a[name]) > maxIdentityBytes:
			return refusal.Malformed(name, "is over the limit of %d bytes", maxIdentityBytes)
		}
	}
	if !knownVersion.MatchString(a["specversion"]) {
		return refusal.Malformed("specversion", "%.50q is not supported: use 1.0", a["specversion"])
	}
	for name, value := range a {
		if len(name)+len(value) > maxAttributeBytes {
			return refusal.Malformed(name, "is over the limit of %d KiB", maxAttributeBytes>>10)
		}
	}
	return nil
}

// event fills the SDK's model directly. Its setters would turn down what real
// emitters send, such as an extension with '_' in its name, or a source that is no URI.
func (a attributes) event() (Event, error) {
	if err := a.check(); err != nil {
		return Event{}, err
	}
	context := &event.EventContextV1{
		ID: a["id"], Type: a["type"], Source: types.URIRef{URL: url.URL{Opaque: a["source"]}}, Extensions: map[string]any{},
	}
	for name, value := range a {
		switch {
		case value == "":
		case name == "subject":
			context.Subject = &value
		case name == "datacontenttype":
			context.DataContentType = &value
		case name == "dataschema":
			context.DataSchema = &types.URI{URL: url.URL{Opaque: value}}
		case spec.V1.Attribute(name) == nil:
			context.Extensions[name] = value
		}
	}
	happened, err := a.time("time")
	if err != nil {
		return Event{}, err
	}
	if !happened.IsZero() {
		context.Time = &types.Timestamp{Time: happened}
	}
	expiry, err := a.time("expirytime")
	return Event{Event: event.Event{Context: context}, Expiry: expiry}, err
}

// Beside RFC 3339: what Python, Java, PHP and date(1) write by default. No zone means UTC.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00"}

func (a attributes) time(name string) (time.Time, error) {
	if a[name] == "" {
		return time.Time{}, nil
	}
	text := strings.ToUpper(strings.Replace(a[name], " ", "T", 1))
	for _, layout := range timeLayouts {
		if parsed, err := time.Parse(layout, text); err == nil && parsed.UTC().Year() >= 0 && parsed.UTC().Year() <= 9999 {
			return parsed.UTC(), nil
		}
	}
	return time.Time{}, refusal.Malformed(name, "%.50q is not a time: use RFC 3339, such as 2026-01-05T10:00:00Z", a[name])
}

// setData takes data that is not inline JSON. An object is JSON whatever its
// media type says, since clients label it text/plain or a form by default.
func (e *Event) setData(data []byte, limits *jsonLimits) error {
	e.DataEncoded = data
	declared := isJSON(mediaType(e.DataContentType()))
	if len(trimJSON(data)) == 0 || !declared && !looksLikeObject(data) && e.DataContentType() != "" {
		return nil
	}
	checked, err := limits.check("data", data)
	switch {
	case err == nil:
		e.DataEncoded, e.JSON = checked, true
	case declared || json.Valid(trimJSON(data)):
		return err
	}
	return nil
}
