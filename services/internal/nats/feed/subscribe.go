package feed

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/plan/versioned"
)

const (
	// maxPublishers of one role are heard at a time.
	maxPublishers = 64
	flushTimeout  = 5 * time.Second
	// NATS does not say when a permission is granted, so a denied subscription is tried again.
	resubscribeEvery = 5 * time.Minute
)

// Subscriber keeps the latest message of each publisher. Its zero value is ready to use.
type Subscriber struct {
	mu sync.Mutex
	// latest is by subject, then by ID.
	latest map[string]map[string]received
	// denied is the subject that NATS does not let this process subscribe to, or empty.
	denied string
}

type received struct {
	items []Item
	at    time.Time
}

// Run listens until ctx ends.
func (s *Subscriber) Run(ctx context.Context, conn *bus.Conn) {
	all := subject(conn.Instance, "*")
	for conn.WaitConnected(ctx) == nil && ctx.Err() == nil {
		epoch, before := conn.Epoch(), conn.NATS.LastError()
		subscription, err := conn.NATS.Subscribe(all, func(m *nats.Msg) { s.receive(m.Subject, m.Data, time.Now()) })
		if err == nil {
			_ = conn.NATS.FlushTimeout(flushTimeout)
		}
		last := conn.NATS.LastError()
		denied := errors.Is(last, nats.ErrPermissionViolation) && !errors.Is(last, before) && strings.Contains(last.Error(), all)
		s.mu.Lock()
		s.denied = map[bool]string{true: all}[denied]
		s.mu.Unlock()
		began := time.Now()
		_ = wait.PollUntilContextCancel(ctx, publishEvery, false, func(context.Context) (resubscribe bool, _ error) {
			return err != nil || conn.Epoch() != epoch || denied && time.Since(began) > resubscribeEvery, nil //nolint:nilerr // a failed subscription is made again
		})
		_ = subscription.Unsubscribe()
	}
}

func (s *Subscriber) receive(subject string, data []byte, now time.Time) {
	var m message
	if versioned.Decode(data, &m, &m.Version, formatVersion) != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		s.latest = map[string]map[string]received{}
	}
	if s.latest[subject] == nil {
		s.latest[subject] = map[string]received{}
	}
	byID := s.latest[subject]
	if _, known := byID[m.ID]; known || len(byID) < maxPublishers {
		byID[m.ID] = received{m.Items[:min(len(m.Items), maxItems)], now}
	}
}

// Items returns what the running services say. What several say alike comes once.
func (s *Subscriber) Items(now time.Time) []Item {
	s.mu.Lock()
	defer s.mu.Unlock()
	var items []Item
	for _, byID := range s.latest {
		maps.DeleteFunc(byID, func(_ string, r received) bool { return now.Sub(r.at) > messageLifetime })
		for _, r := range byID {
			items = append(items, r.items...)
		}
	}
	slices.SortFunc(items, func(a, b Item) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Message, b.Message)) })
	type cause struct {
		source  plan.SourceID
		message string
	}
	seen := map[cause]bool{}
	items = slices.DeleteFunc(items, func(item Item) bool {
		repeated := seen[cause{item.Source, item.Message}]
		seen[cause{item.Source, item.Message}] = true
		return repeated
	})
	if s.denied != "" {
		items = append(items, Item{Problem: health.Problem{
			Reason: health.ReasonCheckFailing, Message: "the problems of workers and gateways are unknown: NATS denies the watcher a subscription to " + s.denied,
			Next: "let the watcher subscribe to that subject, and each other service publish to its own under it",
		}})
	}
	return items
}
