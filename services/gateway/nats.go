package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/gateway/intake"
	"github.com/labelsync/labelsync/services/gateway/refusal"
	"github.com/labelsync/labelsync/services/internal/claim/sender"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/nats/inbox"
	"github.com/labelsync/labelsync/services/internal/service"
)

const (
	retryAfter   = time.Second
	maxRetryWait = 5 * time.Second
	// A lasting fault would hold up the sender's later events. These attempts give a newer gateway its turn first.
	lastingAttempts = 5
)

// serveInbox handles senders' NATS messages until ctx ends.
func (g *gateway) serveInbox(ctx context.Context) {
	reader := inbox.Reader{
		Conn: g.conn, Log: g.log, Health: g.inboxHealth, Handle: g.handleMessage,
		Senders: func() []string { return g.senders.Current().Names() },
		Throttled: func(ctx context.Context, name string, why error) {
			refused := refusal.OverQuota(why)
			g.report.refused(g.senders.Current().Named(name), refused)
			g.report.tryAudit(ctx, refusedEvent(name, nil, refusal.Of(refused)))
		},
	}
	reader.Run(ctx)
}

// handleMessage acknowledges a message once its claims, or its refusal, are stored.
func (g *gateway) handleMessage(ctx context.Context, message jetstream.Msg) error {
	metadata, err := message.Metadata()
	if err != nil {
		return err
	}
	defer bus.KeepInProgress(message, inbox.AckWait)()
	name := inbox.Sender(g.conn.Instance, message.Subject())
	from := g.senders.Current().Named(name)
	event, err := g.acceptMessage(ctx, from, name, message, metadata.Timestamp)
	if err != nil {
		g.report.refused(from, err)
		// What a standby kept would land when it takes over, long after it was sent.
		if refused := refusal.Of(err); !refused.Temporary() || refused.Lasting && metadata.NumDelivered >= lastingAttempts || errors.Is(err, service.ErrStandby) {
			account := unknownSender
			if from != nil {
				account = name
			}
			err = g.report.audit(ctx, account, refusedEvent(name, event, refused))
		}
	}
	// An acknowledgement that is lost brings the message back, as a duplicate.
	if err == nil {
		_ = message.Ack()
	} else {
		_ = message.NakWithDelay(min(time.Duration(metadata.NumDelivered)*retryAfter, maxRetryWait))
	}
	return err
}

// acceptMessage also names the message's event, if it has exactly one. from is nil for an unknown sender.
func (g *gateway) acceptMessage(ctx context.Context, from *sender.Sender, name string, message jetstream.Msg, arrival time.Time) (event *api.EventRef, err error) {
	// NATS keeps the letter case of header names.
	header := http.Header{}
	for key, values := range message.Headers() {
		header[http.CanonicalHeaderKey(key)] = values
	}
	account, denied := name, error(nil)
	if from == nil {
		account, denied = unknownSender, refusal.New(http.StatusUnauthorized, "", "no sender is named %.100q", name)
	} else if _, noNode := from.On(""); noNode != nil {
		denied = refusal.New(http.StatusForbidden, "", "%v", noNode)
	}
	err = g.pools.withBody(ctx, account, header, bytes.NewReader(message.Data()), func(body []byte) error {
		events, err := intake.Decode(header, body)
		if event = onlyRef(events); err != nil || denied != nil {
			return err
		}
		if err := g.checkLeader(ctx); err != nil {
			return err
		}
		_, err = g.accept(ctx, sender.Caller{Sender: from}, events, arrival, false)
		return err
	})
	return event, cmp.Or(denied, err)
}

func onlyRef(events []intake.Event) *api.EventRef {
	if len(events) != 1 {
		return nil
	}
	return &api.EventRef{Source: events[0].Source(), ID: events[0].ID()}
}

func refusedEvent(name string, event *api.EventRef, refused *refusal.Error) api.EventRefused {
	data := api.EventRefused{Event: event, Problem: refused.Problem()}
	if sender.ValidateName(name) == nil {
		data.Sender = name
	}
	return data
}
