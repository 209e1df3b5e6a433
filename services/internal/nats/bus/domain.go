package bus

import (
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func openJetStream(conn *nats.Conn, domain string) (jetstream.JetStream, error) {
	return jetstream.NewWithAPIPrefix(conn, apiPrefix(domain), jetstream.WithPublishAsyncTimeout(10*time.Second))
}

func apiPrefix(domain string) string {
	if domain == "" {
		return jetstream.DefaultAPIPrefix
	}
	return "$JS." + domain + ".API."
}

// APIPrefix begins the subject of each request to JetStream.
func (c *Conn) APIPrefix() string { return apiPrefix(c.domain) }

// InDomain is where to publish for a stream's subject. Only those of buckets differ: a leaf node does not pass them on.
func (c *Conn) InDomain(subject string) string {
	if c.domain != "" && strings.HasPrefix(subject, "$KV.") {
		return c.APIPrefix() + subject
	}
	return subject
}
