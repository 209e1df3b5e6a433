package api

import (
	"fmt"
	"strconv"
	"strings"
)

// ResultHeader, on the gateway's 202 answers, holds a Result as text.
const ResultHeader = "Labelsync-Result"

// FailureHeader, on a 202 answer that counts failures, describes the first.
const FailureHeader = "Labelsync-Failure"

// SenderHeader, on the answer to an OPTIONS request with a token, names the sender that has it.
const SenderHeader = "Labelsync-Sender"

// DryRunParameter, set to true in the query of a POST, has the request checked and counted, and not stored.
const DryRunParameter = "dryRun"

// DryRunHeader is "true" on the 202 answer to a dry run. A gateway that does not
// know dry runs leaves it out, and has stored the request.
const DryRunHeader = "Labelsync-Dry-Run"

// Result counts what became of a request. Each claim that an event sets or
// releases counts once, and so does an event that names none.
type Result struct {
	// Stored changed a claim.
	Stored int
	// Stale was older than the claim's state, or past its expirytime.
	Stale int
	// Duplicate repeated the source and id of an earlier event.
	Duplicate int
	// Unmatched is an event that no EventRule wanted.
	Unmatched int
	// Failed is an item, or an entry of one, that an EventRule could not turn into a claim.
	Failed int
}

// String is the header's value, such as "stored=1, stale=0, duplicate=0, unmatched=0, failed=0".
func (r Result) String() string {
	return fmt.Sprintf("stored=%d, stale=%d, duplicate=%d, unmatched=%d, failed=%d", r.Stored, r.Stale, r.Duplicate, r.Unmatched, r.Failed)
}

// ParseResult reads the header's value, and skips counts that it does not know.
func ParseResult(header string) (Result, error) {
	var r Result
	counts := map[string]*int{"stored": &r.Stored, "stale": &r.Stale, "duplicate": &r.Duplicate, "unmatched": &r.Unmatched, "failed": &r.Failed}
	for pair := range strings.SplitSeq(header, ",") {
		name, digits, _ := strings.Cut(strings.TrimSpace(pair), "=")
		count, err := strconv.Atoi(digits)
		if err != nil {
			return Result{}, fmt.Errorf("%s is %.100q: expected NAME=COUNT, comma-separated", ResultHeader, header)
		}
		if known := counts[name]; known != nil {
			*known = count
		}
	}
	return r, nil
}

// ProblemContentType is the media type of a Problem.
const ProblemContentType = "application/problem+json"

// Problem is the body of each of the gateway's refusals, after RFC 9457.
type Problem struct {
	Status int    `json:"status"`
	Title  string `json:"title"`
	Detail string `json:"detail"`
	// Field is the place of the fault, such as "data.taints[0].effect". In a
	// batch it begins with the event's index, such as "[2].".
	Field string `json:"field,omitempty"`
}

// EventRefusedType is the audit event for what a sender could not be told: a
// refused NATS message, or the items that an EventRule failed on. Its data is
// an EventRefused, and its subject the sender's name.
const EventRefusedType = "io.labelsync.event.refused.v1"

// EventRefused says why an event, or a part of it, had no effect.
type EventRefused struct {
	// Sender is empty if the message's subject held no valid name.
	Sender string `json:"sender"`
	// Event is nil if the message could not be read, or held several events.
	Event *EventRef `json:"event,omitempty"`
	// Rule is the EventRule that failed. Other items of the event may have landed.
	Rule string `json:"rule,omitempty"`
	// Problem is what the same event would have been answered over HTTP.
	Problem Problem `json:"problem"`
}
