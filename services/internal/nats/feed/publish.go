// Package feed carries the problems of workers and gateways to the leading
// watcher, over core NATS. Nothing is stored: each service repeats itself.
package feed

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/ops/health"
)

const (
	formatVersion = 1
	publishEvery  = 2 * time.Second
	// A service that has been silent for this long is gone, and so are its problems.
	messageLifetime = 15 * time.Second
	// maxItems in one message leave room for one of each of that many senders.
	maxItems = 512
)

// Item is one problem of one service.
type Item struct {
	health.Problem
	// EventRule is set if the problem is that this rule failed.
	EventRule string `json:"eventRule,omitempty"`
}

// message replaces the last one with its ID.
type message struct {
	Version int    `json:"v"`
	ID      string `json:"id"`
	Items   []Item `json:"items"`
}

func subject(instance, role string) string { return instance + ".health." + role }

// Publish repeats what items returns until ctx ends. It is silent while there is nothing to say.
func Publish(ctx context.Context, conn *bus.Conn, role string, items func(now time.Time) []Item) {
	id, hadItems := rand.Text(), false
	_ = wait.PollUntilContextCancel(ctx, publishEvery, false, func(context.Context) (bool, error) {
		now := time.Now()
		if current := items(now); (len(current) > 0 || hadItems) && conn.Connected() == nil {
			// A message that is lost is made good by the next, or by messageLifetime.
			_ = conn.NATS.Publish(subject(conn.Instance, role), encode(id, current, now, conn.NATS.MaxPayload()))
			hadItems = len(current) > 0
		}
		return false, nil
	})
}

func encode(id string, items []Item, now time.Time, maxBytes int64) []byte {
	health.Sort(items, now, func(item Item) health.Problem { return item.Problem })
	for kept := min(len(items), maxItems); ; kept /= 2 {
		data, _ := json.Marshal(message{formatVersion, id, items[:kept]})
		if int64(len(data)) <= maxBytes || kept == 0 {
			return data
		}
	}
}
