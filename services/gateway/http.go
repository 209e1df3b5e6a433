package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/gateway/intake"
	"github.com/labelsync/labelsync/services/gateway/refusal"
	"github.com/labelsync/labelsync/services/gateway/share"
	"github.com/labelsync/labelsync/services/internal/claim/sender"
)

// request is an HTTP request from a known sender.
type request struct {
	*http.Request
	caller  sender.Caller
	arrival time.Time
}

// handler responds to a request, or returns the refusal to respond with.
type handler func(http.ResponseWriter, request) error

// routes gives up waiting for claims once stopping ends.
func (g *gateway) routes(stopping context.Context) http.Handler {
	mux := http.NewServeMux()
	for path, decode := range map[string]decoder{"/v1/events": decodeEvents, "/v1/events/{$}": decodeEvents, "/v1/webhooks/{type...}": decodeWebhook} {
		mux.Handle("POST "+path, g.authenticated(g.receiver(decode)))
		mux.HandleFunc("OPTIONS "+path, g.handshake)
		mux.Handle(path, methodNotAllowed("OPTIONS, POST"))
	}
	for path, read := range map[string]handler{"/v1/claims": g.listClaims(stopping), "/v1/claims/{name...}": g.getClaim(stopping)} {
		mux.Handle("GET "+path, g.authenticated(read))
		mux.Handle(path, methodNotAllowed("GET"))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		writeProblem(w, refusal.New(http.StatusNotFound, "", "no such route: use /v1/events, /v1/webhooks/TYPE or /v1/claims"))
	})
	return mux
}

func methodNotAllowed(methods string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", methods)
		writeProblem(w, refusal.New(http.StatusMethodNotAllowed, "", "this route takes %s", methods))
	}
}

// authenticated checks the token and the rate before any of the body is read.
func (g *gateway) authenticated(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		arrival := time.Now()
		// The webhook specification asks this of the answer to a URL that holds a token.
		if r.URL.Query().Has("access_token") {
			w.Header().Set("Cache-Control", "private")
		}
		caller, err := g.authenticate(r)
		known := err == nil
		if known {
			err = g.serve(handle, w, request{Request: r, caller: caller, arrival: arrival})
		}
		if err != nil {
			switch dryRun, _ := isDryRun(r.URL.RawQuery); {
			case r.Method != http.MethodPost:
			case known && dryRun && !refusal.Of(err).Temporary():
				g.report.dryRun(caller.Name)
			default:
				g.report.refused(caller.Sender, err)
			}
			if known {
				discardRest(r)
			}
			writeProblem(w, err)
		}
	}
}

func (g *gateway) serve(handle handler, w http.ResponseWriter, r request) error {
	if !g.requests.of(keyOf(r.caller)).Allow() {
		return refusal.Unavailable("the sender is over its rate of %d requests a second", r.caller.Rate)
	}
	if err := g.checkLeader(r.Context()); err != nil {
		return err
	}
	return g.pools.serve(handle, w, r)
}

// maxDiscardedBytes bounds what is read of a refused body.
const maxDiscardedBytes = 64 << 20

// discardRest lets a client finish sending. Many read no response before that, and would see only a broken connection.
func discardRest(r *http.Request) {
	if r.Header.Get("Expect") == "" && r.ContentLength <= maxDiscardedBytes {
		share.Discard(r, maxDiscardedBytes)
	}
}

func (g *gateway) authenticate(r *http.Request) (sender.Caller, error) {
	token := tokenOf(r)
	if token == "" {
		return sender.Caller{}, refusal.New(http.StatusUnauthorized, "", "no token: send 'Authorization: Bearer TOKEN', the token as a Basic password, or ?access_token=TOKEN")
	}
	caller, err := g.tokens.Authenticate(r.Context(), g.senders.Current(), token)
	switch {
	case errors.Is(err, sender.ErrUnknownToken):
		err = refusal.New(http.StatusUnauthorized, "", "%v", err)
	case errors.Is(err, sender.ErrNoNode):
		err = refusal.New(http.StatusForbidden, "", "%v", err)
	}
	return caller, err
}

func tokenOf(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	// A password comes last, as it may be meant for a proxy in front of the gateway.
	_, password, _ := r.BasicAuth()
	// A token has no spaces, so each was a '+' that its sender did not escape.
	return cmp.Or(strings.ReplaceAll(r.URL.Query().Get("access_token"), " ", "+"), strings.TrimSpace(password))
}

// handshake consents to deliveries from any origin, since each must bring a token.
// It needs none itself, as emitters may add theirs only to deliveries. It never calls back.
func (g *gateway) handshake(w http.ResponseWriter, r *http.Request) {
	allowedRate := "*"
	if tokenOf(r) != "" || g.senders.Current().Len() == 0 {
		caller, err := g.authenticate(r)
		if err != nil {
			writeProblem(w, err)
			return
		}
		allowedRate = strconv.FormatInt(int64(caller.Rate)*60, 10)
		w.Header().Set(api.SenderHeader, caller.Name)
	}
	w.Header().Set("Allow", "OPTIONS, POST")
	w.Header().Set("WebHook-Allowed-Origin", cmp.Or(r.Header.Get("WebHook-Request-Origin"), "*"))
	w.Header().Set("WebHook-Allowed-Rate", allowedRate)
}

type decoder func(r request, body []byte) ([]intake.Event, error)

func decodeEvents(r request, body []byte) ([]intake.Event, error) {
	return intake.Decode(r.Header, body)
}

func decodeWebhook(r request, body []byte) ([]intake.Event, error) {
	if r.PathValue("type") == "" {
		return nil, refusal.New(http.StatusNotFound, "", "the path has no type: use /v1/webhooks/TYPE")
	}
	e, err := intake.Webhook(r.Header, body, r.PathValue("type"), "/webhooks/"+r.caller.Name, r.arrival)
	return []intake.Event{e}, err
}

func (g *gateway) receiver(decode decoder) handler {
	return func(w http.ResponseWriter, r request) error {
		if r.ContentLength > intake.MaxBytes {
			return intake.ErrTooLarge
		}
		dryRun, err := isDryRun(r.URL.RawQuery)
		if err != nil {
			return err
		}
		var result acceptResult
		err = g.pools.withBody(r.Context(), r.caller.Name, r.Header, r.Body, func(body []byte) error {
			events, err := decode(r, body)
			if err != nil {
				return err
			}
			// A sender that hangs up must not leave half an inventory behind.
			ctx := context.WithoutCancel(r.Context())
			result, err = g.accept(ctx, r.caller, events, r.arrival, dryRun)
			if err != nil && !dryRun && refusal.Of(err).OverQuota && g.report.quotaAudits.of(keyOf(r.caller)).Allow() {
				g.report.tryAudit(ctx, refusedEvent(r.caller.Name, onlyRef(events), refusal.Of(err)))
			}
			return err
		})
		if err != nil {
			return err
		}
		w.Header().Set(api.ResultHeader, result.String())
		if dryRun {
			w.Header().Set(api.DryRunHeader, "true")
		}
		if len(result.failures) > 0 {
			w.Header().Set(api.FailureHeader, strings.Trim(strconv.QuoteToASCII(result.failures[0].String()), `"`))
		}
		w.WriteHeader(http.StatusAccepted)
		return nil
	}
}

func writeProblem(w http.ResponseWriter, err error) {
	refused := refusal.Of(err)
	switch {
	case refused.Temporary():
		w.Header().Set("Retry-After", "1")
	case refused.Status == http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="labelsync"`)
		// Some clients send a password only when they are asked for one.
		w.Header().Add("WWW-Authenticate", `Basic realm="labelsync"`)
	}
	writeJSON(w, refused.Status, api.ProblemContentType, refused.Problem())
}

func writeJSON[T any](w http.ResponseWriter, status int, contentType string, body T) {
	writeHeader(w, status, contentType)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the caller has gone
}

func writeHeader(w http.ResponseWriter, status int, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Add("Cache-Control", "no-store")
	extendWriteDeadline(w)
	w.WriteHeader(status)
}

func extendWriteDeadline(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(responseTimeout)) // it fails only if the caller has gone
}
