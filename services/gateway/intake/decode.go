// Package intake reads CloudEvents from HTTP requests and NATS messages, within
// fixed limits. It accepts what strays from the specification if the meaning is plain.
package intake

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/labelsync/labelsync/services/gateway/refusal"
)

// formType is what curl sends unless told otherwise.
const formType = "application/x-www-form-urlencoded"

// Decode reads a message in binary, structured or batch mode. Errors are refusals.
func Decode(header http.Header, body []byte) ([]Event, error) {
	events, err := decode(header, body)
	for _, e := range events {
		inheritTrace(e, header)
	}
	return events, err
}

func decode(header http.Header, body []byte) ([]Event, error) {
	media := mediaType(header.Get("Content-Type"))
	switch {
	case media == event.ApplicationCloudEventsJSON, media == event.ApplicationCloudEventsBatchJSON:
		return decodeStructured(body)
	case strings.HasPrefix(media, "application/cloudevents"):
	case header.Get("Ce-Specversion") != "", header.Get("Ce-Type") != "":
		return decodeBinary(header, body)
	case media == "", media == formType, isJSON(media):
		return decodeStructured(body)
	}
	return nil, refusal.New(http.StatusUnsupportedMediaType, "Content-Type", "%.100q is not a known format: use %s, %s, or ce-* headers",
		media, event.ApplicationCloudEventsJSON, event.ApplicationCloudEventsBatchJSON)
}

func decodeBinary(header http.Header, body []byte) ([]Event, error) {
	found := attributes{}
	for key, values := range header {
		if name, is := strings.CutPrefix(strings.ToLower(key), "ce-"); is && name != "" && len(values) > 0 {
			found[name] = headerText(values[0])
		}
	}
	if contentType := header.Get("Content-Type"); contentType != "" {
		found["datacontenttype"] = contentType
	}
	e, err := found.event()
	if err == nil {
		err = e.setData(body, &jsonLimits{})
	}
	if err != nil {
		return nil, err
	}
	return []Event{e}, nil
}

// headerText undoes quoting and percent-encoding. Many SDKs do not encode, so
// what cannot be decoded is taken as it stands.
func headerText(value string) string {
	if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
		value = unescapeQuoted.Replace(value[1 : len(value)-1])
	}
	if decoded, err := url.PathUnescape(value); err == nil && utf8.ValidString(decoded) {
		return decoded
	}
	return strings.ToValidUTF8(value, "\ufffd")
}

var unescapeQuoted = strings.NewReplacer(`\\`, `\`, `\"`, `"`)

// Webhook wraps a plain JSON body as an event with a fresh id.
func Webhook(header http.Header, body []byte, eventType, source string, arrival time.Time) (Event, error) {
	if media := mediaType(header.Get("Content-Type")); media != "" && media != formType && !isJSON(media) && !looksLikeObject(body) {
		return Event{}, refusal.New(http.StatusUnsupportedMediaType, "Content-Type", "%.100q is not a known format: use application/json", media)
	}
	e, err := attributes{
		"specversion": event.CloudEventsVersionV1, "id": rand.Text(), "source": source, "type": strings.ToValidUTF8(eventType, "\ufffd"),
		"time": arrival.Format(time.RFC3339Nano), "datacontenttype": event.ApplicationJSON,
	}.event()
	if err != nil {
		return Event{}, err
	}
	inheritTrace(e, header)
	e.DataEncoded, err = new(jsonLimits).check("", body)
	e.JSON, e.GeneratedID = true, true
	return e, err
}

// inheritTrace gives the message's trace to an event that has none of its own.
func inheritTrace(e Event, header http.Header) {
	if parent := header.Get("Traceparent"); e.TraceParent() == "" && traceParent.MatchString(parent) {
		e.SetExtension("traceparent", parent)
	}
}

func mediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

func isJSON(media string) bool {
	return media == event.ApplicationJSON || media == event.TextJSON || strings.HasSuffix(media, "+json")
}
